// Rows are copied on demand, and each once.
#include "profile/copier.h"

uint32_t row_map_find(const struct row_map *map, uint32_t row)
{
    uint32_t position = key_set_find(&map->rows, row);
    return position == INDEX_NONE ? PROFILE_NONE : map->copies.items[position];
}

uint32_t row_map_add(struct row_map *map, uint32_t row, uint32_t copy)
{
    uint32_t position = key_set_add(&map->rows, row);
    vec_resize(&map->copies, map->rows.keys.count);
    return map->copies.items[position] = copy;
}

void copier_deinit(struct copier *copier)
{
    struct row_map *maps[] = { &copier->modules, &copier->functions, &copier->locations,
                               &copier->stacks,  &copier->processes, &copier->threads };
    for (size_t i = 0; i < ARRAY_SIZE(maps); i++) {
        key_set_deinit(&maps[i]->rows);
        vec_deinit(&maps[i]->copies);
    }
}

string_id copier_string(const struct copier *copier, string_id id)
{
    return id ? profile_intern_string(copier->to, profile_string(copier->from, id)) : 0;
}

struct profile_meta copier_meta(const struct copier *copier)
{
    struct profile_meta meta = copier->from->meta;
    string_id *texts[] = { &meta.engine, &meta.command, &meta.arch,   &meta.system, &meta.boot_id,
                           &meta.host,   &meta.service, &meta.filter, &meta.event };
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        *texts[i] = copier_string(copier, *texts[i]);
    return meta;
}

uint32_t copier_module(struct copier *copier, uint32_t module)
{
    uint32_t copy = row_map_find(&copier->modules, module);
    if (copy != PROFILE_NONE || module == PROFILE_NONE)
        return copy;
    struct profile_module row = copier->from->modules.items[module];
    row.path = copier_string(copier, row.path);
    return row_map_add(&copier->modules, module, profile_intern_module(copier->to, &row));
}

static uint32_t copy_function(struct copier *copier, uint32_t function)
{
    uint32_t copy = row_map_find(&copier->functions, function);
    if (copy != PROFILE_NONE)
        return copy;
    struct profile_function row = copier->from->functions.items[function];
    row.name = copier_string(copier, row.name);
    row.module = copier_module(copier, row.module);
    row.file = copier_string(copier, row.file);
    row.category = copier_string(copier, row.category);
    return row_map_add(&copier->functions, function, profile_intern_function(copier->to, &row));
}

static struct profile_call copy_call(struct copier *copier, uint32_t call)
{
    struct profile_call row = copier->from->calls.items[call];
    row.function = copy_function(copier, row.function);
    row.file = copier_string(copier, row.file);
    return row;
}

void copier_names(struct copier *copier, uint32_t location, uint32_t copy)
{
    const struct profile_location *row = &copier->from->locations.items[location];
    SCOPED_VEC VEC(struct profile_call) calls = { 0 };
    for (uint32_t i = 0; i < row->call_count; i++)
        vec_push(&calls, copy_call(copier, row->first_call + i));
    profile_resolve_location(copier->to, copy, row->symbol_addr, row->symbol_size, calls.items,
                             calls.count);
}

static bool has_same_names(struct copier *copier, const struct profile_location *row, uint32_t copy)
{
    const struct profile_location *other = &copier->to->locations.items[copy];
    bool is_same = other->call_count == row->call_count;
    for (uint32_t i = 0; is_same && i < row->call_count; i++) {
        struct profile_call call = copy_call(copier, row->first_call + i);
        is_same = !memcmp(&call, &copier->to->calls.items[other->first_call + i], sizeof(call));
    }
    return is_same;
}

/** A frame of which only a name is known has the id of that name for an address. */
static uint64_t address_of(const struct copier *copier, const struct profile_location *row)
{
    const struct profile *from = copier->from;
    if (row->call_count != 1 || row->symbol_size ||
        from->modules.items[row->module].kind == MODULE_ELF)
        return row->address;
    string_id name = from->functions.items[from->calls.items[row->first_call].function].name;
    return row->address == name ? copier_string(copier, name) : row->address;
}

/**
 * Without a build id, one address may hold other code in another boot, process or minute. A module
 * has one location for each address, so each further meaning takes another module.
 */
static uint32_t copy_code_location(struct copier *copier, uint32_t location)
{
    const struct profile_location *row = &copier->from->locations.items[location];
    struct profile *to = copier->to;
    uint32_t module = copier_module(copier, row->module);
    uint64_t address = address_of(copier, row);
    for (struct profile_module layer = to->modules.items[module];;) {
        uint32_t copy = profile_intern_location(to, module, address);
        if (row->call_count && !to->locations.items[copy].call_count)
            copier_names(copier, location, copy);
        if (!row->call_count || layer.build_id.size || has_same_names(copier, row, copy))
            return copy;
        layer.mtime_ns++;
        module = profile_intern_module(to, &layer);
    }
}

static uint32_t copy_location(struct copier *copier, uint32_t location)
{
    uint32_t copy = row_map_find(&copier->locations, location);
    if (copy != PROFILE_NONE)
        return copy;
    const struct profile_location *row = &copier->from->locations.items[location];
    copy = row->module == PROFILE_NONE
               ? profile_intern_call_location(copier->to, copy_call(copier, row->first_call))
               : copy_code_location(copier, location);
    return row_map_add(&copier->locations, location, copy);
}

uint32_t copier_stack(struct copier *copier, uint32_t stack)
{
    const struct profile_stack *nodes = copier->from->stacks.items;
    SCOPED_VEC VEC(uint32_t) missing = { 0 };
    uint32_t copy = PROFILE_NONE;
    for (; stack != PROFILE_NONE && (copy = row_map_find(&copier->stacks, stack)) == PROFILE_NONE;
         stack = nodes[stack].parent)
        vec_push(&missing, stack);

    while (missing.count) {
        uint32_t next = missing.items[--missing.count];
        struct profile_stack node = nodes[next];
        node.parent = copy;
        node.location = copy_location(copier, node.location);
        copy = row_map_add(&copier->stacks, next, profile_intern_stack(copier->to, node));
    }
    return copy;
}

uint32_t copier_process(struct copier *copier, uint32_t process)
{
    uint32_t copy = row_map_find(&copier->processes, process);
    if (copy != PROFILE_NONE)
        return copy;
    struct profile_process row = copier->from->processes.items[process];
    row.name = copier_string(copier, row.name);
    row.container = copier_string(copier, row.container);
    vec_push(&copier->to->processes, row);
    return row_map_add(&copier->processes, process, copier->to->processes.count - 1);
}

uint32_t copier_thread(struct copier *copier, uint32_t thread)
{
    uint32_t copy = row_map_find(&copier->threads, thread);
    if (copy != PROFILE_NONE)
        return copy;
    struct profile_thread row = copier->from->threads.items[thread];
    row.process = copier_process(copier, row.process);
    row.name = copier_string(copier, row.name);
    vec_push(&copier->to->threads, row);
    return row_map_add(&copier->threads, thread, copier->to->threads.count - 1);
}

void copier_adopt_sample(struct copier *copier, struct profile_sample *sample)
{
    sample->thread = copier_thread(copier, sample->thread);
    sample->stack = copier_stack(copier, sample->stack);
    sample->tag = copier_string(copier, sample->tag);
}
