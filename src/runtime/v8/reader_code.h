// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Finds the bytecode or the code that a frame runs, and sends the tables that lead from there to
// the source. Part of runtime/v8/reader.h.
#pragma once

#include "runtime/v8/reader_function.h"
#include "runtime/v8/x86_64.h"

enum {
    V8_SCAN_PROBES = 8, // in one step
    V8_STREAM_SIZE = V8_STREAM_RELOCATIONS + 8,
    V8_CODE_SIZE = 80,
    V8_DEOPT_SIZE = 96,
    V8_MAX_INLININGS = 1024,
};

static ALWAYS_INLINE void v8_push_bytecode(struct v8_reader reader, uint8_t item, uint64_t bytecode)
{
    v8_push(reader.state, V8_TASK_BYTECODE, item, bytecode,
            reader.config->layout.bytecode_positions + sizeof(uint64_t), 0);
}

static ALWAYS_INLINE bool v8_do_bytecode(struct v8_reader reader, const struct v8_task *task)
{
    struct v8_state *state = reader.state;
    const struct v8_layout *layout = &reader.config->layout;
    if (state->type != layout->bytecode_type)
        return false;
    uint64_t positions = v8_field(state, layout->bytecode_positions);
    if (task->item == V8_ITEM_CODE) {
        v8_push_array(state, V8_ITEM_CODE_POSITIONS, positions, V8_ARRAY_ITEMS);
        v8_push_array(state, V8_ITEM_CODE_BYTECODE, task->object, layout->bytecode_body);
        return true;
    }
    if ((uint32_t)state->bytecode_offset) // Baseline code has a pointer there.
        return true;

    // The interpreter counts from the tagged pointer, and saves its offset only before a call.
    const uint64_t *registers = reader.capture->registers;
    uint64_t first = layout->bytecode_body - 1;
    uint64_t offset = (uint32_t)v8_smi(state->bytecode_offset) - first;
    uint64_t live_offset = registers[V8_REG_BYTECODE_OFFSET] - first;
    if (state->is_leaf && registers[V8_REG_BYTECODE] == state->bytecode &&
        live_offset < (uint32_t)v8_smi(v8_field(state, V8_ARRAY_LENGTH)))
        offset = live_offset;
    state->frame_kind = V8_FRAME_INTERPRETED;
    state->frame.site = offset + 1;

    struct v8_heading heading = { v8_key(state->frame.function, 0), state->frame.function, 0, 0,
                                  0 };
    if (v8_describe(reader, V8_ITEM_BYTECODE, heading))
        v8_push_array(state, V8_ITEM_POSITIONS, positions, V8_ARRAY_ITEMS);
    return true;
}

/**
 * A function does not say which code it runs: that may be older than its current one, or made for
 * one loop. So look back from the pc, through the aligned addresses, for the header of the code.
 */
static ALWAYS_INLINE void v8_push_scan(struct v8_reader reader, uint64_t start)
{
    v8_push(reader.state, V8_TASK_SCAN, V8_ITEM_SITE, start, 0, 0);
}

static ALWAYS_INLINE bool v8_do_scan(struct v8_reader reader, const struct v8_task *task)
{
    // The pc may not be in the heap at all then, but in memory that another thread frees.
    reader.capture->is_contended = !reader.state->frame.function;
    uint64_t start = task->object, map;
#pragma GCC unroll 1
    for (unsigned i = 0; i < V8_SCAN_PROBES; i++, start -= V8_CODE_ALIGNMENT) {
        uint64_t header = start - reader.config->layout.stream_body;
        if (start % V8_PAGE_SIZE == 0 || !v8_read_word(reader, header, &map))
            return false;
        if ((map & 0xffff800000000007) == 1 && map >= V8_PAGE_SIZE) {
            v8_push(reader.state, V8_TASK_STREAM, V8_ITEM_SITE, header + 1, V8_STREAM_SIZE, 0);
            return true;
        }
    }
    v8_push_scan(reader, start);
    return true;
}

static ALWAYS_INLINE bool v8_do_stream(struct v8_reader reader, const struct v8_task *task)
{
    const struct v8_layout *layout = &reader.config->layout;
    reader.state->relocations = v8_field(reader.state, V8_STREAM_RELOCATIONS);
    if (reader.state->type == layout->stream_type)
        v8_push(reader.state, V8_TASK_CODE, V8_ITEM_SITE, v8_field(reader.state, V8_FORWARD_FIELD),
                V8_CODE_SIZE, 0);
    else
        v8_push_scan(reader, task->object - 1 + layout->stream_body - V8_CODE_ALIGNMENT);
    return true;
}

/** Baseline code that has only just been entered: the current frame is its caller's, and waits. */
static ALWAYS_INLINE bool v8_enter_baseline(struct v8_reader reader)
{
    struct v8_state *state = reader.state;
    uint64_t sp = reader.capture->registers[ARCH_REG_SP];
    if (!v8_read_word(reader, sp, &state->next_pc))
        return false;
    reader.capture->hints.leaf_return_slot = sp;
    state->next_fp = reader.capture->hints.chain_fp;
    state->task_count = 0;
    v8_begin_frame(state, sp, state->frame.pc);
    state->frame.site = V8_LEAF_SITE;
    v8_push_function(reader, reader.capture->registers[V8_REG_FUNCTION]);
    return true;
}

static ALWAYS_INLINE bool v8_do_code(struct v8_reader reader)
{
    struct v8_state *state = reader.state;
    const struct v8_layout *layout = &reader.config->layout;
    uint64_t data = v8_field(state, layout->code_data);
    uint64_t positions = v8_field(state, layout->code_positions);
    struct v8_heading heading = {
        .start = v8_field(state, V8_CODE_START),
        .tier =
            (v8_half_field(state, layout->code_flags) & V8_CODE_KIND_MASK) - layout->baseline_kind,
    };
    uint32_t size = v8_half_field(state, layout->code_size);
    if (state->type != layout->code_type || state->frame.pc - heading.start > size)
        return false;
    if (heading.tier > V8_TIER_TURBOFAN) { // With a flag, V8 copies the interpreter's entry.
        if (state->is_script)
            v8_push_bytecode(reader, V8_ITEM_FRAME, state->bytecode);
        return false;
    }
    // Baseline code does not know its function. It is the frame's if they share their bytecode.
    if (!heading.tier) {
        if (state->frame.site == V8_LEAF_SITE &&
            state->frame.pc - heading.start < V8_BASELINE_FRAMELESS_SIZE)
            return v8_enter_baseline(reader);
        if (!state->is_script || data != state->bytecode)
            return false;
        heading.owner = state->frame.function;
    }

    heading.key =
        v8_key(v8_key(heading.start + size * HASH_MULTIPLIER, data) + heading.owner, positions);
    struct v8_site site = { state->frame.site, heading.key };
    if (!capture_emit(reader.env, V8_ITEM_SITE, 0, &site, sizeof(site)) ||
        !v8_describe(reader, V8_ITEM_CODE, heading))
        return true;
    state->is_in_code = true;
    if (heading.tier)
        v8_push(state, V8_TASK_DEOPT, V8_ITEM_CODE, data, V8_DEOPT_SIZE, 0);
    else
        v8_push_bytecode(reader, V8_ITEM_CODE, data);
    if (heading.tier != V8_TIER_MAGLEV || !layout->code_safepoints_size) {
        v8_push_array(state, heading.tier ? V8_ITEM_CODE_POSITIONS : V8_ITEM_CODE_OFFSETS,
                      positions, V8_ARRAY_ITEMS);
        return true;
    }
    uint32_t table_size =
        MIN(v8_half_field(state, layout->code_safepoints_size), v8_max_table_size(reader));
    if (!v8_has_room(reader, table_size))
        return false;
    v8_push_array(state, V8_ITEM_CODE_RELOCATIONS, state->relocations, V8_ARRAY_ITEMS);
    v8_push_bytes(state, V8_ITEM_CODE_SAFEPOINTS, heading.start + size, table_size);
    return true;
}

static ALWAYS_INLINE bool v8_do_deopt(struct v8_reader reader)
{
    struct v8_state *state = reader.state;
    const struct v8_layout *layout = &reader.config->layout;
    if (state->type == V8_NO_TYPE || v8_smi(v8_field(state, V8_ARRAY_LENGTH)) <
                                         (V8_DEOPT_SIZE - V8_ARRAY_ITEMS) / (int)sizeof(uint64_t))
        return false;
    state->literals = v8_field(state, layout->deopt_literals);
    state->deopt_exit_start = v8_smi(v8_field(state, layout->deopt_exit_start));
    state->code_owner = v8_field(state, layout->deopt_shared);
    if (layout->shared_wrapper_type &&
        !v8_read_word(reader, state->code_owner - 1 + V8_FORWARD_FIELD, &state->code_owner))
        return false;
    v8_push(state, V8_TASK_INLININGS, V8_ITEM_CODE, v8_field(state, layout->deopt_inlinings),
            V8_ARRAY_ITEMS, 0);
    v8_push_shared(reader, V8_ITEM_CODE_OWNER, state->code_owner);
    return true;
}

/** V8's InliningPosition. */
struct v8_inlining_position {
    uint64_t position;
    int32_t literal; // -1: the function of the code itself
    uint32_t padding;
};

static ALWAYS_INLINE bool v8_do_inlinings(struct v8_reader reader, const struct v8_task *task)
{
    uint32_t count = (uint32_t)v8_smi(v8_field(reader.state, V8_ARRAY_LENGTH)) /
                     (uint32_t)sizeof(struct v8_inlining_position);
    if (reader.state->type == V8_NO_TYPE || count > V8_MAX_INLININGS)
        return false;
    v8_push(reader.state, V8_TASK_INLINING, V8_ITEM_CODE, task->object, 0, count);
    return true;
}

/** The task's number is how many are left. */
static ALWAYS_INLINE bool v8_do_inlining(struct v8_reader reader, const struct v8_task *task)
{
    const uint64_t weak_bit = 2;
    struct v8_state *state = reader.state;
    struct v8_inlining_position entry;
    if (!task->number)
        return true;
    uint64_t index = task->number - 1, shared = state->code_owner;
    if (!capture_read(reader.env, task->object - 1 + V8_ARRAY_ITEMS + index * sizeof(entry), &entry,
                      sizeof(entry)) ||
        (entry.literal >= 0 &&
         !v8_read_word(reader,
                       state->literals - 1 + V8_ARRAY_ITEMS + entry.literal * sizeof(uint64_t),
                       &shared)))
        return false;
    state->call_position = entry.position;
    v8_push(state, V8_TASK_INLINING, V8_ITEM_CODE, task->object, 0, index);
    v8_push_shared(reader, V8_ITEM_CODE_INLINING, shared & ~weak_bit);
    return true;
}
