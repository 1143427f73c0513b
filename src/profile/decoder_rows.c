// Following references between the rows of a file.
#include "profile/decoder_rows.h"

uint32_t id_map_find(const struct id_map *map, uint32_t id)
{
    uint32_t row = key_set_find(&map->ids, id);
    return row == INDEX_NONE ? PROFILE_NONE : map->indexes.items[row];
}

uint32_t id_map_add(struct id_map *map, uint32_t id, uint32_t index)
{
    if (key_set_add(&map->ids, id) == map->indexes.count)
        vec_push(&map->indexes, index);
    return index;
}

uint32_t rows_follow(struct decoder *decoder, const struct id_map *map, uint32_t id)
{
    uint32_t index = id_map_find(map, id);
    decoder->missed_rows |= index == PROFILE_NONE;
    return index;
}

string_id rows_string(struct decoder *decoder, uint32_t id, const char *placeholder)
{
    string_id index = rows_follow(decoder, &decoder->strings, id);
    return index != PROFILE_NONE ? index : profile_intern_string(decoder->profile, placeholder);
}

/** Lost modules with different @p identity stay apart, so that their addresses are not mixed. */
static uint32_t lost_module(struct decoder *decoder, uint32_t identity)
{
    struct profile_module module = {
        .kind = MODULE_MISSING,
        .path = profile_intern_string(decoder->profile, LOST_NAME),
        .mtime_ns = identity,
    };
    return profile_intern_module(decoder->profile, &module);
}

uint32_t rows_module(struct decoder *decoder, uint32_t id)
{
    if (id == PROFILE_NONE)
        return PROFILE_NONE;
    uint32_t index = rows_follow(decoder, &decoder->modules, id);
    return index != PROFILE_NONE ? index : lost_module(decoder, id);
}

void rows_resolve_as_lost(struct profile *profile, uint32_t location)
{
    struct profile_function function = {
        .name = profile_intern_string(profile, LOST_NAME),
        .module = PROFILE_NONE,
    };
    struct profile_call call = { .function = profile_intern_function(profile, &function) };
    profile_resolve_location(profile, location, 0, 0, &call, 1);
}

static uint32_t lost_location(struct decoder *decoder)
{
    struct profile *profile = decoder->profile;
    uint32_t index = profile_intern_location(profile, lost_module(decoder, PROFILE_NONE), 0);
    if (!profile->locations.items[index].call_count)
        rows_resolve_as_lost(profile, index);
    return index;
}

uint32_t rows_location(struct decoder *decoder, uint32_t id)
{
    uint32_t index = rows_follow(decoder, &decoder->locations, id);
    return index != PROFILE_NONE ? index : lost_location(decoder);
}

uint32_t rows_stack(struct decoder *decoder, uint32_t id)
{
    uint32_t index = rows_follow(decoder, &decoder->stacks, id);
    if (index != PROFILE_NONE)
        return index;
    struct profile_stack node = { PROFILE_NONE, lost_location(decoder), TRUST_NONE, WALK_DAMAGED };
    return profile_intern_stack(decoder->profile, node);
}

uint32_t rows_add_process(struct decoder *decoder, uint32_t id, struct profile_process process)
{
    vec_push(&decoder->profile->processes, process);
    return id_map_add(&decoder->processes, id, decoder->profile->processes.count - 1);
}

uint32_t rows_add_thread(struct decoder *decoder, uint32_t id, struct profile_thread thread)
{
    vec_push(&decoder->profile->threads, thread);
    return id_map_add(&decoder->threads, id, decoder->profile->threads.count - 1);
}

// A placeholder for a process or a thread keeps its id: a later version of the row replaces it.
uint32_t rows_process(struct decoder *decoder, uint32_t id)
{
    uint32_t index = rows_follow(decoder, &decoder->processes, id);
    if (index != PROFILE_NONE)
        return index;
    string_id name = profile_intern_string(decoder->profile, LOST_NAME);
    return rows_add_process(decoder, id, (struct profile_process){ .name = name });
}

uint32_t rows_thread(struct decoder *decoder, uint32_t id)
{
    uint32_t index = rows_follow(decoder, &decoder->threads, id);
    if (index != PROFILE_NONE)
        return index;
    struct profile_thread thread = { .process = rows_process(decoder, PROFILE_NONE) };
    thread.name = profile_intern_string(decoder->profile, LOST_NAME);
    return rows_add_thread(decoder, id, thread);
}
