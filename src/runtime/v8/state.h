// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The state of the reader of V8's frames: a stack of tasks, each of which looks at one object.
#pragma once

#include "runtime/capture_env.h"
#include "runtime/v8/config.h"
#include "runtime/v8/items.h"

enum v8_task_kind {
    V8_TASK_LEAF,
    V8_TASK_LOCATE,
    V8_TASK_EMIT_FRAME,
    V8_TASK_IDENTIFY,
    V8_TASK_BYTES,
    V8_TASK_SCAN,
    V8_TASK_INLINING,

    // For these, the object is loaded first.
    V8_TASK_FIRST_LOADING,
    V8_TASK_FUNCTION = V8_TASK_FIRST_LOADING,
    V8_TASK_SHARED,
    V8_TASK_SCRIPT,
    V8_TASK_SCOPE,
    V8_TASK_STRING,
    V8_TASK_ARRAY,
    V8_TASK_BYTECODE,
    V8_TASK_STREAM,
    V8_TASK_CODE,
    V8_TASK_DEOPT,
    V8_TASK_INLININGS,
};

struct v8_task {
    uint64_t object;
    uint32_t number;
    uint8_t kind;
    uint8_t item; // that it works towards
    uint8_t size; // to load
};

enum {
    V8_MAX_TASKS = 16,
    V8_LOADED_WORDS = V8_SCRIPT_SIZE / sizeof(uint64_t),
    V8_FIELD_WORDS = 16, // that v8_field() reaches: a power of two, for the eBPF verifier
    V8_NO_TYPE = 0xffff,
};

struct v8_state {
    struct v8_task tasks[V8_MAX_TASKS];
    struct v8_task task;             // the current one
    uint64_t words[V8_LOADED_WORDS]; // of the current task's object
    uint64_t known_maps[4];          // a map's address, above the instance type of its objects
    uint64_t keys[V8_HEADING_COUNT]; // of the things being described
    uint32_t task_count;
    uint32_t spent; // bytes sent
    uint32_t type;  // of the current task's object
    uint32_t thread_id;
    uint64_t builtins_start; // where this isolate runs them: see builtin_copy.h
    uint64_t entry_sp;       // 0: the reader has not begun

    // The current frame, and the one that follows.
    struct v8_frame frame;
    uint32_t frame_kind;
    uint8_t is_leaf;                    // its pc is that of the interrupted instruction
    uint8_t is_script;                  // its function has a script
    uint8_t is_return_strong;           // see `leaf_return`
    uint8_t is_in_code;                 // the current task is part of the description of code
    uint64_t bytecode, bytecode_offset; // what its slots for these hold
    uint64_t next_fp, next_pc;
    uint64_t leaf_return; // on top of the stack, so the interrupted built-in may have no frame

    // The latest function and script.
    uint64_t scope, function_data;
    uint64_t script, script_key;
    uint32_t literal_id;

    uint32_t slice_start, slice_length; // the wanted part of the current string; length 0: all
    uint32_t deopt_exit_start;
    uint64_t relocations, code_owner, literals, call_position;
};
_Static_assert(sizeof(struct v8_state) <= CAPTURE_STATE_WORDS * sizeof(uint64_t), "it fits");

/** What every task is given. */
struct v8_reader {
    struct v8_state *state;
    struct capture *capture;
    const struct v8_config *config;
    struct capture_env *env;
};

/** The latest task is done first. Only strings nest without a bound, and they check for room. */
static ALWAYS_INLINE void v8_push(struct v8_state *state, enum v8_task_kind kind, uint8_t item,
                                  uint64_t object, uint8_t size, uint32_t number)
{
    state->tasks[state->task_count++ % V8_MAX_TASKS] =
        (struct v8_task){ object, number, kind, item, size };
}

static ALWAYS_INLINE void v8_begin_frame(struct v8_state *state, uint64_t stack_addr, uint64_t pc)
{
    state->frame = (struct v8_frame){ .stack_addr = stack_addr, .pc = pc };
    state->frame_kind = V8_FRAME_FUNCTION;
    state->is_script = false;
    v8_push(state, V8_TASK_EMIT_FRAME, V8_ITEM_FRAME, 0, 0, 0);
}

static ALWAYS_INLINE bool v8_read_word(struct v8_reader reader, uint64_t addr, uint64_t *word)
{
    return capture_read(reader.env, addr, word, sizeof(*word));
}

/** A word of the loaded object. */
static ALWAYS_INLINE uint64_t v8_field(const struct v8_state *state, uint32_t offset)
{
    return state->words[offset / sizeof(uint64_t) % V8_FIELD_WORDS];
}

static ALWAYS_INLINE uint32_t v8_half_field(const struct v8_state *state, uint32_t offset)
{
    return v8_field(state, offset) >> (offset & 4) * 8;
}

static ALWAYS_INLINE int32_t v8_smi(uint64_t word)
{
    return (int32_t)(word >> 32);
}

static ALWAYS_INLINE bool v8_is_object(uint64_t word)
{
    return word % sizeof(uint64_t) == 1;
}

static ALWAYS_INLINE uint64_t v8_key(uint64_t first, uint64_t second)
{
    return hash_combine(first * HASH_MULTIPLIER, second) | 2; // never 0 or V8_LEAF_SITE
}

/** Begins the description of a thing, unless the decoder has it. */
static ALWAYS_INLINE bool v8_describe(struct v8_reader reader, enum v8_item kind,
                                      struct v8_heading heading)
{
    if (!capture_is_new(reader.env, heading.key))
        return false;
    reader.state->keys[kind] = heading.key;
    return capture_emit(reader.env, kind, 0, &heading, sizeof(heading));
}
