// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Loads V8's objects, and sends strings and arrays of bytes. Part of runtime/v8/reader.h.
#pragma once

#include "runtime/v8/state.h"

enum {
    V8_MAX_NAME_SIZE = 1024,
    V8_MAX_SOURCE_SIZE = 16 * KIB, // a source in the heap may be gone when the recorder looks
    V8_MIN_SOURCE_SIZE = 256,      // enough to recognize it by
};

/**
 * Loads the start of a task's object into state->words, and gives its instance type.
 *
 * In a collection the object may just have been moved. Its first word is then the new address.
 */
static ALWAYS_INLINE uint32_t v8_load(struct v8_reader reader, struct v8_task *task)
{
    struct v8_state *state = reader.state;
    uint64_t size = MIN(task->size, sizeof(state->words));
    if (!v8_is_object(task->object) ||
        !capture_read(reader.env, task->object - 1, state->words, size))
        return V8_NO_TYPE;
    uint64_t map = state->words[0];
    if (map % sizeof(uint64_t) == 0) {
        task->object = map + 1;
        if (!capture_read(reader.env, map, state->words, size))
            return V8_NO_TYPE;
        map = state->words[0];
    }

    uint64_t *known = &state->known_maps[task->kind % ARRAY_SIZE(state->known_maps)];
    if (*known >> 16 != map) {
        uint16_t type;
        if (!v8_is_object(map) ||
            !capture_read(reader.env, map - 1 + V8_MAP_TYPE, &type, sizeof(type)))
            return V8_NO_TYPE;
        *known = map << 16 | type;
    }
    return map ? (uint16_t)*known : V8_NO_TYPE;
}

/** Tables may take half of a sample's room. Those that have to wait come with a later sample. */
static ALWAYS_INLINE bool v8_has_room(struct v8_reader reader, uint32_t size)
{
    return reader.state->spent + size <= capture_capacity(reader.capture->max_depth) / 2;
}

/** All tables of one piece of code fit into one sample. */
static ALWAYS_INLINE uint32_t v8_max_table_size(struct v8_reader reader)
{
    return capture_capacity(reader.capture->max_depth) / 8;
}

static ALWAYS_INLINE void v8_push_bytes(struct v8_state *state, uint8_t item, uint64_t addr,
                                        uint32_t size)
{
    state->spent += size;
    v8_push(state, V8_TASK_BYTES, item, addr, 0, size);
}

/** Sends one piece. */
static ALWAYS_INLINE bool v8_do_bytes(struct v8_reader reader, const struct v8_task *task)
{
    uint32_t size = MIN(task->number, CAPTURE_MAX_ITEM_SIZE);
    if (!capture_emit_memory(reader.env, task->item, reader.state->slice_length, task->object,
                             size))
        return task->item == V8_ITEM_SOURCE; // The recorder has other ways to get at that.
    if (size < task->number)
        v8_push(reader.state, V8_TASK_BYTES, task->item, task->object + size, 0,
                task->number - size);
    return true;
}

/** The bytes begin at offset @p body. */
static ALWAYS_INLINE void v8_push_array(struct v8_state *state, uint8_t item, uint64_t array,
                                        uint32_t body)
{
    v8_push(state, V8_TASK_ARRAY, item, array, V8_ARRAY_ITEMS, body);
}

/** Of a very long table, only the start is sent. */
static ALWAYS_INLINE bool v8_do_array(struct v8_reader reader, const struct v8_task *task)
{
    struct v8_state *state = reader.state;
    uint64_t length = v8_field(state, V8_ARRAY_LENGTH);
    if (state->type == V8_NO_TYPE || state->type == V8_ODDBALL_TYPE || (uint32_t)length)
        return false;
    state->slice_length = v8_smi(length);
    uint32_t size = MIN(state->slice_length, v8_max_table_size(reader));
    if (!v8_has_room(reader, size))
        return false;
    v8_push_bytes(state, task->item, task->object - 1 + task->number, size);
    return true;
}

/** With @p is_part, state->slice_start and slice_length say which part is meant. */
static ALWAYS_INLINE void v8_push_string(struct v8_state *state, uint8_t item, uint64_t string,
                                         bool is_part)
{
    v8_push(state, V8_TASK_STRING, item, string, V8_STRING_BODY, is_part);
}

static ALWAYS_INLINE bool v8_send_characters(struct v8_reader reader, uint8_t item, uint64_t addr,
                                             bool is_external)
{
    struct v8_state *state = reader.state;
    struct v8_source_place place = { .length = state->slice_length };
    place.character_size = state->type & V8_STRING_IS_ONE_BYTE ? 1 : 2;
    place.addr = addr + (uint64_t)state->slice_start * place.character_size;
    uint32_t size = place.length * place.character_size;
    if (item != V8_ITEM_SOURCE)
        return capture_emit_memory(reader.env, item, place.character_size, place.addr,
                                   MIN(size, V8_MAX_NAME_SIZE));

    bool is_wanted = !is_external && size <= V8_MAX_SOURCE_SIZE && v8_has_room(reader, size);
    v8_push_bytes(state, item, place.addr, is_wanted ? size : MIN(size, V8_MIN_SOURCE_SIZE));
    return capture_emit(reader.env, V8_ITEM_SOURCE_PLACE, 0, &place, sizeof(place));
}

/** What is no string, such as `undefined`, counts as an empty one. */
static ALWAYS_INLINE bool v8_do_string(struct v8_reader reader, const struct v8_task *task)
{
    struct v8_state *state = reader.state;
    if (state->type >= V8_STRING_TYPES)
        return state->type != V8_NO_TYPE || !v8_is_object(task->object);
    if (!task->number) {
        state->slice_start = 0;
        state->slice_length = v8_half_field(state, V8_STRING_LENGTH);
    }

    uint64_t body = task->object - 1 + V8_STRING_BODY, fields[2] = { 0 };
    uint32_t shape = state->type & V8_STRING_SHAPE_MASK;
    if (shape == V8_STRING_EXTERNAL && state->type & V8_STRING_IS_UNCACHED)
        return true;
    if (shape != V8_STRING_SEQUENTIAL &&
        !capture_read(reader.env, body, fields,
                      shape == V8_STRING_THIN ? sizeof(fields[0]) : sizeof(fields)))
        return false;
    if (shape == V8_STRING_SEQUENTIAL || shape == V8_STRING_EXTERNAL)
        return v8_send_characters(reader, task->item, shape ? fields[1] : body, shape);

    if (shape == V8_STRING_SLICED)
        state->slice_start += v8_smi(fields[1]);
    // A source has been flattened, which leaves all of it in the first half.
    bool has_halves = shape == V8_STRING_CONS && task->item != V8_ITEM_SOURCE;
    if (state->task_count + 2 > V8_MAX_TASKS)
        return false;
    v8_push_string(state, task->item, fields[0], !has_halves);
    if (has_halves)
        v8_push_string(state, task->item, fields[1], false);
    return true;
}
