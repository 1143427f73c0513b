// Building the shared tables of a Firefox Profiler file.
#include "export/firefox_tables.h"

#include "profile/trust.h"

uint32_t firefox_string(struct firefox_tables *tables, const char *text)
{
    // The profile's strings are interned, so equal texts have equal addresses.
    return key_set_add(&tables->strings, (uintptr_t)text);
}

static uint32_t unless_zero(uint64_t value)
{
    return value && value <= INT32_MAX ? value : INDEX_NONE;
}

/** The viewer's addresses have 31 bits, so code outside files counts from its lowest address. */
static uint64_t *find_module_bases(const struct profile *profile)
{
    uint64_t *bases = alloc_zeroed(profile->modules.count, sizeof(*bases));
    for (size_t i = 0; i < profile->modules.count; i++) {
        const struct profile_module *module = &profile->modules.items[i];
        bases[i] = module_has_file_addresses(module) ? module->base_addr : UINT64_MAX;
    }
    VEC_FOR_EACH (location, &profile->locations) {
        if (location->module == PROFILE_NONE)
            continue;
        uint64_t start = location->symbol_addr ? location->symbol_addr : location->address;
        if (!module_has_file_addresses(&profile->modules.items[location->module]))
            bases[location->module] = MIN(bases[location->module], start);
    }
    return bases;
}

static uint32_t relative_address(const struct firefox_tables *tables, uint32_t module,
                                 uint64_t address)
{
    if (module == PROFILE_NONE || address - tables->module_bases[module] > INT32_MAX)
        return INDEX_NONE;
    return address - tables->module_bases[module];
}

static uint32_t add_lib(struct firefox_tables *tables, uint32_t module)
{
    return module == PROFILE_NONE ? INDEX_NONE : key_set_add(&tables->libs, module);
}

static uint32_t add_func(struct firefox_tables *tables, uint32_t id)
{
    uint32_t row = key_set_add(&tables->func_keys, id);
    if (row < tables->funcs.count)
        return row;
    struct shown_function function = shown_function(tables->profile, id);
    struct firefox_func func = { .name = firefox_string(tables, function.name),
                                 .source = INDEX_NONE,
                                 .line = unless_zero(function.line),
                                 .flags = function.flags };
    func.lib = add_lib(tables, function.module);
    if (*function.file)
        func.source = key_set_add(&tables->sources, firefox_string(tables, function.file));
    vec_push(&tables->funcs, func);
    return row;
}

static uint32_t add_symbol(struct firefox_tables *tables, const struct profile_location *location)
{
    uint32_t address = relative_address(tables, location->module, location->symbol_addr);
    if (address == INDEX_NONE)
        return INDEX_NONE;
    uint32_t row = key_set_add(&tables->symbol_keys, key_pair(location->module, address));
    if (row < tables->symbols.count)
        return row;
    uint32_t function = location_function(tables->profile, location, 0);
    struct firefox_symbol symbol = {
        .lib = add_lib(tables, location->module),
        .address = address,
        .name = firefox_string(tables, shown_function(tables->profile, function).name),
        .size = unless_zero(location->symbol_size),
    };
    vec_push(&tables->symbols, symbol);
    return row;
}

static enum firefox_category built_in_category(const struct shown_function *function)
{
    if (function->flags & SCRIPT_VIEW_FLAGS)
        return CATEGORY_SCRIPT;
    if (function->module == PROFILE_NONE)
        return CATEGORY_OTHER;
    return function->is_kernel ? CATEGORY_KERNEL : CATEGORY_NATIVE;
}

/** The viewer merges call nodes by func, so a frame for each trust does not split them. */
static uint32_t add_frame(struct firefox_tables *tables, const struct profile_location *location,
                          uint32_t depth, enum trust trust)
{
    uint32_t call_index = location->first_call + depth;
    uint32_t row = key_set_add(&tables->frame_keys, key_pair(trust, call_index));
    if (row < tables->frames.count)
        return row;

    const struct profile_call *call = &tables->profile->calls.items[call_index];
    struct shown_function function = shown_function(tables->profile, call->function);
    // The viewer looks for a frame's line in the file of its function.
    bool is_in_file = call->file == tables->profile->functions.items[call->function].file;
    struct firefox_frame frame = {
        .func = add_func(tables, call->function),
        .address = relative_address(tables, location->module, location->address),
        .line = is_in_file ? unless_zero(call->line) : INDEX_NONE,
        .inline_depth = depth,
        .category = firefox_category(tables, function.category, built_in_category(&function)),
        .subcategory = trust,
    };
    if (call->tier && frame.category == CATEGORY_SCRIPT && trust != TRUST_SCAN)
        frame.subcategory = FIREFOX_TIER_BASE + call->tier;
    frame.symbol = add_symbol(tables, location);
    vec_push(&tables->frames, frame);
    return row;
}

/** A copy of a frame, for the leaf of a waiting sample. */
static uint32_t add_waiting_frame(struct firefox_tables *tables, uint32_t original)
{
    uint32_t row = key_set_add(&tables->frame_keys, key_pair(TRUST_COUNT + 1, original));
    if (row < tables->frames.count)
        return row;
    struct firefox_frame frame = tables->frames.items[original];
    frame.category = firefox_category(tables, FIREFOX_WAITING_CATEGORY, CATEGORY_OTHER);
    vec_push(&tables->frames, frame);
    return row;
}

static uint32_t add_stack(struct firefox_tables *tables, uint32_t parent, uint32_t frame)
{
    return key_set_add(&tables->stacks, key_pair(parent, frame));
}

/** The row that stacks with this end begin under, or INDEX_NONE. */
static uint32_t add_root(struct firefox_tables *tables, enum walk_end end)
{
    uint32_t function = shown_root(tables->profile, end);
    if (function == PROFILE_NONE)
        return INDEX_NONE;
    uint32_t row = key_set_add(&tables->frame_keys, key_pair(TRUST_COUNT, function));
    if (row == tables->frames.count) {
        struct firefox_frame frame = { .func = add_func(tables, function),
                                       .address = INDEX_NONE,
                                       .symbol = INDEX_NONE,
                                       .line = INDEX_NONE,
                                       .category = CATEGORY_OTHER };
        vec_push(&tables->frames, frame);
    }
    return add_stack(tables, INDEX_NONE, row);
}

/** How weak a trust is. Zero is for a path that has no native frame yet. */
static uint8_t weakness_of(enum trust trust)
{
    return trust == TRUST_NONE ? TRUST_COUNT : trust;
}

static enum trust trust_of(uint8_t weakness)
{
    return weakness == TRUST_COUNT ? TRUST_NONE : weakness;
}

/** A path from a root: its row, and the weakest trust on it. */
struct path {
    uint32_t row;
    uint8_t weakness;
};

static struct path path_above(struct firefox_tables *tables, const struct path *paths,
                              const struct profile_stack *node)
{
    if (node->parent != PROFILE_NONE)
        return paths[node->parent];
    return (struct path){ add_root(tables, node->end), 0 };
}

enum { USED_AS_LEAF = 1 << 0, USED_AS_CALLER = 1 << 1, USED_AS_WAITING_LEAF = 1 << 2 };

/** By stack node: how samples and markers use it. */
static uint8_t *find_uses(const struct profile *profile)
{
    uint8_t *uses = alloc_zeroed(profile->stacks.count, 1);
    VEC_FOR_EACH (sample, &profile->samples)
        uses[sample->stack] |= sample->is_waiting ? USED_AS_WAITING_LEAF : USED_AS_LEAF;
    VEC_FOR_EACH (marker, &profile->markers)
        if (marker->stack != PROFILE_NONE)
            uses[marker->stack] |= USED_AS_LEAF;
    for (size_t i = profile->stacks.count; i--;)
        if (uses[i] && profile->stacks.items[i].parent != PROFILE_NONE)
            uses[profile->stacks.items[i].parent] |= USED_AS_CALLER;
    return uses;
}

struct firefox_tables firefox_tables_of(const struct profile *profile)
{
    struct firefox_tables tables = {
        .profile = profile,
        .sample_stacks = alloc_zeroed(profile->stacks.count, sizeof(uint32_t)),
        .waiting_stacks = alloc_zeroed(profile->stacks.count, sizeof(uint32_t)),
        .module_bases = find_module_bases(profile),
    };
    SCOPED_FREE struct path *paths = alloc_zeroed(profile->stacks.count, sizeof(*paths));
    SCOPED_FREE uint8_t *uses = find_uses(profile);

    for (uint32_t i = 0; i < profile->stacks.count; i++) {
        if (!uses[i])
            continue;
        const struct profile_stack *node = &profile->stacks.items[i];
        struct path path = path_above(&tables, paths, node);
        enum trust trust = TRUST_NONE;
        if (trust_applies(profile, i)) {
            trust = node->trust;
            path.weakness = MAX(path.weakness, weakness_of(trust));
        }

        const struct profile_location *location = stack_location(profile, i);
        uint32_t last = location->call_count - 1;
        for (uint32_t depth = 0; depth < last; depth++)
            path.row = add_stack(&tables, path.row, add_frame(&tables, location, depth, trust));

        // The viewer's breakdowns count leaves only, so a leaf speaks for its whole stack.
        if (uses[i] & USED_AS_LEAF)
            tables.sample_stacks[i] = add_stack(
                &tables, path.row, add_frame(&tables, location, last, trust_of(path.weakness)));
        if (uses[i] & USED_AS_WAITING_LEAF) {
            uint32_t leaf = add_frame(&tables, location, last, trust_of(path.weakness));
            tables.waiting_stacks[i] =
                add_stack(&tables, path.row, add_waiting_frame(&tables, leaf));
        }
        if (uses[i] & USED_AS_CALLER)
            path.row = add_stack(&tables, path.row, add_frame(&tables, location, last, trust));
        paths[i] = path;
    }
    return tables;
}

void firefox_tables_deinit(struct firefox_tables *tables)
{
    free(tables->sample_stacks);
    free(tables->waiting_stacks);
    free(tables->module_bases);
    struct key_set *sets[] = { &tables->strings,    &tables->libs,        &tables->sources,
                               &tables->stacks,     &tables->symbol_keys, &tables->func_keys,
                               &tables->frame_keys, &tables->categories };
    for (size_t i = 0; i < ARRAY_SIZE(sets); i++)
        key_set_deinit(sets[i]);
    vec_deinit(&tables->symbols);
    vec_deinit(&tables->funcs);
    vec_deinit(&tables->frames);
}
