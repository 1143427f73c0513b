// Numbering what the samples reach.
#include "export/flat.h"

#include "base/text.h"

/** Readers take the first mapping for the program. That is the busiest file that is no library. */
static void choose_main_module(struct flat *flat)
{
    const struct profile *profile = flat->profile;
    SCOPED_DEINIT(stack_weights) struct stack_weights weights = stack_weights_of(profile);
    uint32_t best = PROFILE_NONE;
    uint64_t best_weight = 0;
    for (uint32_t stack = 0; stack < profile->stacks.count; stack++) {
        uint32_t module = stack_location(profile, stack)->module;
        if (weights.total[stack] <= best_weight || module == PROFILE_NONE ||
            !module_has_file_addresses(&profile->modules.items[module]))
            continue;
        const char *name = profile_module_name(profile, module);
        if (*name != '[' && !text_ends_with(name, ".so") && !strstr(name, ".so.")) {
            best = module;
            best_weight = weights.total[stack];
        }
    }
    if (best != PROFILE_NONE)
        key_set_add(&flat->modules, best);
}

static void group_samples(struct flat *flat)
{
    SCOPED_DEINIT(key_set) struct key_set label_sets = { 0 };
    SCOPED_DEINIT(key_set) struct key_set keys = { 0 };
    VEC_FOR_EACH (sample, &flat->profile->samples) {
        uint32_t labels = key_set_add(&label_sets, key_pair(sample->thread, sample->tag));
        uint32_t row = key_set_add(&keys, key_pair(2 * labels + sample->is_waiting, sample->stack));
        vec_resize(&flat->groups, keys.keys.count);
        flat->groups.items[row].sample = sample;
        flat->groups.items[row].weight += sample->weight;
    }
}

struct flat flat_of(const struct profile *profile, bool is_script_view)
{
    struct flat flat = { profile, is_script_view, .strings = profile_create() };
    group_samples(&flat);
    choose_main_module(&flat);
    return flat;
}

void flat_deinit(struct flat *flat)
{
    profile_destroy(flat->strings);
    key_set_deinit(&flat->modules);
    key_set_deinit(&flat->functions);
    key_set_deinit(&flat->locations);
    vec_deinit(&flat->module_ends);
    vec_deinit(&flat->groups);
    vec_deinit(&flat->path);
    vec_deinit(&flat->lines);
}

string_id flat_text(struct flat *flat, const char *bytes)
{
    SCOPED_FREE char *text = text_printable(bytes);
    return profile_intern_string(flat->strings, text);
}

static bool is_shown(const struct flat *flat, uint32_t function)
{
    return !flat->is_script_view ||
           flat->profile->functions.items[function].flags & SCRIPT_VIEW_FLAGS;
}

static bool has_shown_call(const struct flat *flat, const struct profile_location *location)
{
    for (uint32_t depth = 0; depth < location->call_count; depth++)
        if (is_shown(flat, location_function(flat->profile, location, depth)))
            return true;
    return false;
}

static void add_to_path(struct flat *flat, uint32_t location, uint32_t root)
{
    vec_push(&flat->path, key_set_add(&flat->locations, key_pair(location, root)) + 1ULL);
}

void flat_find_path(struct flat *flat, uint32_t stack)
{
    const struct profile *profile = flat->profile;
    flat->path.count = 0;
    for (uint32_t node = stack; node != PROFILE_NONE; node = profile->stacks.items[node].parent)
        if (has_shown_call(flat, stack_location(profile, node)))
            add_to_path(flat, profile->stacks.items[node].location, PROFILE_NONE);
    uint32_t root = shown_root(profile, profile->stacks.items[stack].end);
    if (root != PROFILE_NONE)
        add_to_path(flat, PROFILE_NONE, root);
}

static void add_line(struct flat *flat, struct profile_call call)
{
    const struct profile *profile = flat->profile;
    if (!call.file && call.function < profile->functions.count)
        call.file = profile->functions.items[call.function].file;
    uint32_t row = key_set_add(&flat->functions, key_pair(call.function, call.file));
    vec_push(&flat->lines, (struct flat_line){ row + 1, call.line });
}

struct flat_location flat_location(struct flat *flat, uint32_t row)
{
    const struct profile *profile = flat->profile;
    uint64_t key = flat->locations.keys.items[row];
    flat->lines.count = 0;
    if (key_first(key) == PROFILE_NONE) {
        add_line(flat, (struct profile_call){ .function = key_second(key) });
        return (struct flat_location){ 0 };
    }

    const struct profile_location *location = &profile->locations.items[key_first(key)];
    const struct profile_call *calls = &profile->calls.items[location->first_call];
    for (uint32_t depth = location->call_count; depth--;)
        if (is_shown(flat, calls[depth].function))
            add_line(flat, calls[depth]);
    if (location->module == PROFILE_NONE)
        return (struct flat_location){ 0 };

    uint32_t mapping = key_set_add(&flat->modules, location->module);
    // Other addresses would give away where the kernel is loaded.
    uint64_t address = module_has_file_addresses(&profile->modules.items[location->module])
                           ? location->address
                           : 0;
    vec_resize(&flat->module_ends, flat->modules.keys.count);
    flat->module_ends.items[mapping] = MAX(flat->module_ends.items[mapping], address + 1);
    return (struct flat_location){ mapping + 1, address };
}

struct flat_mapping flat_mapping(struct flat *flat, uint32_t row)
{
    const struct profile_module *module =
        &flat->profile->modules.items[flat->modules.keys.items[row]];
    struct flat_mapping mapping = { .path = flat_text(
                                        flat, profile_string(flat->profile, module->path)) };
    build_id_to_hex(&module->build_id, mapping.build_id);
    vec_resize(&flat->module_ends, flat->modules.keys.count);
    if (module_has_file_addresses(module)) {
        mapping.start = module->base_addr;
        mapping.limit = MAX(flat->module_ends.items[row], module->base_addr + module->file_size);
    }
    return mapping;
}

struct flat_function flat_function(struct flat *flat, uint32_t row)
{
    uint64_t key = flat->functions.keys.items[row];
    struct shown_function shown = shown_function(flat->profile, key_first(key));
    const char *file = profile_string(flat->profile, key_second(key));
    string_id name = flat_text(flat, shown.name);
    return (struct flat_function){ name, flat_text(flat, file),
                                   strcmp(file, shown.file) ? 0 : shown.line };
}
