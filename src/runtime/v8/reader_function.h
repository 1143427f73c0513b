// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Identifies and describes functions and their scripts. Part of runtime/v8/reader.h.
//
// A key is made of numbers that V8 has given out, not of addresses, so it holds when the collector
// moves an object or reuses its memory. Each isolate numbers its scripts, and has a thread.
#pragma once

#include "runtime/v8/objects.h"

/** @p item says what the key is for: a frame, the owner of code, or an inlining. */
static ALWAYS_INLINE void v8_push_shared(struct v8_reader reader, uint8_t item, uint64_t shared)
{
    v8_push(reader.state, V8_TASK_SHARED, item, shared,
            reader.config->layout.shared_literal_id + sizeof(uint32_t), 0);
}

static ALWAYS_INLINE void v8_push_function(struct v8_reader reader, uint64_t function)
{
    v8_push(reader.state, V8_TASK_FUNCTION, V8_ITEM_FRAME, function,
            reader.config->layout.function_shared + sizeof(uint64_t), 0);
}

static ALWAYS_INLINE bool v8_do_function(struct v8_reader reader, const struct v8_task *task)
{
    const struct v8_layout *layout = &reader.config->layout;
    uint32_t type = reader.state->type;
    uint64_t shared = v8_field(reader.state, layout->function_shared);
    if (type == layout->template_type) { // Optimized code calls a binding by its template.
        if (!v8_read_word(reader, task->object - 1 + layout->template_shared, &shared))
            return false;
    } else if (type < layout->first_function_type || type > layout->last_function_type) {
        return false;
    }
    v8_push_shared(reader, task->item, shared);
    return true;
}

static ALWAYS_INLINE void v8_push_script(struct v8_state *state, uint64_t script)
{
    v8_push(state, V8_TASK_SCRIPT, V8_ITEM_SCRIPT, script, V8_SCRIPT_SIZE, 0);
}

static ALWAYS_INLINE bool v8_do_shared(struct v8_reader reader, const struct v8_task *task)
{
    struct v8_state *state = reader.state;
    const struct v8_layout *layout = &reader.config->layout;
    if (state->type != layout->shared_type)
        return false;
    state->scope = v8_field(state, layout->shared_scope);
    state->function_data = v8_field(state, layout->shared_data);
    state->literal_id = v8_half_field(state, layout->shared_literal_id);
    v8_push(state, V8_TASK_IDENTIFY, task->item, task->object, 0, 0);

    uint64_t script = v8_field(state, layout->shared_script);
    if (script != state->script) {
        state->script = script;
        v8_push_script(state, script);
    }
    return true;
}

static ALWAYS_INLINE bool v8_do_script(struct v8_reader reader)
{
    struct v8_state *state = reader.state;
    const struct v8_layout *layout = &reader.config->layout;
    state->script_key = 0;
    if (state->type == V8_NO_TYPE)
        state->script = 0;
    if (state->type == layout->debug_info_type)
        v8_push_script(state, v8_field(state, V8_DEBUG_INFO_SCRIPT));
    if (state->type != layout->script_type)
        return true;

    // A debugger can replace a script by one with the same id. It has them hashed, though.
    uint64_t hash = state->words[V8_SCRIPT_HASH / sizeof(uint64_t)], revision = 0;
    if (hash != v8_field(state, V8_SCRIPT_COMPILE_HINTS) &&
        !v8_read_word(reader, hash - 1 + V8_STRING_BODY, &revision)) {
        state->script = 0;
        return true;
    }
    state->script_key = v8_key(state->thread_id + revision, v8_field(state, V8_SCRIPT_ID));
    struct v8_heading heading = { .key = state->script_key,
                                  .number = v8_smi(v8_field(state, V8_SCRIPT_LINE_OFFSET)) };
    if (v8_describe(reader, V8_ITEM_SCRIPT, heading)) {
        v8_push_string(state, V8_ITEM_SOURCE, v8_field(state, V8_SCRIPT_SOURCE), false);
        v8_push_string(state, V8_ITEM_PATH, v8_field(state, V8_SCRIPT_NAME), false);
    }
    return true;
}

static ALWAYS_INLINE bool v8_do_identify(struct v8_reader reader, const struct v8_task *task)
{
    struct v8_state *state = reader.state;
    if (!state->script)
        return false;

    // Without a script there is no number. A built-in stays, but a binding may be freed, and its
    // successor get all of its addresses. So the hash, length and start of its name count too.
    uint64_t name[2] = { 0 };
    if (!state->script_key && v8_is_object(state->function_data) && v8_is_object(state->scope) &&
        !capture_read(reader.env, state->scope - 1 + V8_STRING_HASH, name, sizeof(name)))
        return false;
    uint64_t name_key = (state->scope + name[0] * HASH_MULTIPLIER + name[1]) * HASH_MULTIPLIER;
    struct v8_heading heading = {
        .key = v8_key(state->script_key ?: task->object + name_key,
                      state->script_key ? state->literal_id : state->function_data),
        .owner = state->script_key,
        .number = (uint32_t)state->function_data ? -1 : v8_smi(state->function_data),
    };
    if (v8_describe(reader, V8_ITEM_FUNCTION, heading))
        v8_push(state, V8_TASK_SCOPE, V8_ITEM_FUNCTION, state->scope, V8_STRING_BODY, 0);

    if (task->item == V8_ITEM_FRAME) {
        state->frame.function = heading.key;
        state->is_script = state->script_key != 0;
        return true;
    }
    _Static_assert(sizeof(struct v8_code_owner) == sizeof(struct v8_inlining), "sent alike");
    uint64_t part[] = { heading.key, task->item == V8_ITEM_CODE_OWNER ? state->deopt_exit_start
                                                                      : state->call_position };
    return capture_emit(reader.env, task->item, 0, part, sizeof(part));
}

/** A compiled function has its names in its ScopeInfo, behind its variables. Others have a name. */
static ALWAYS_INLINE bool v8_do_scope(struct v8_reader reader, const struct v8_task *task)
{
    struct v8_state *state = reader.state;
    const struct v8_layout *layout = &reader.config->layout;
    if (state->type != layout->scope_type) {
        v8_push_string(state, V8_ITEM_NAME, task->object, false);
        return true;
    }

    uint64_t scope = task->object - 1, word = v8_field(state, V8_SCOPE_FLAGS), count;
    uint32_t flags = (uint32_t)word | v8_smi(word); // a Smi before V8 13, and then a plain number
    if (!(flags & V8_SCOPE_FUNCTION_VARIABLE_MASK)) // the top level of a script or a module
        return true;
    if (!v8_read_word(reader, scope + V8_SCOPE_LOCAL_COUNT, &count))
        return false;
    count = (uint32_t)v8_smi(count);
    uint64_t words = count + (count < V8_SCOPE_MAX_INLINE_NAMES ? count : 1) +
                     (flags & V8_SCOPE_HAS_CLASS_VARIABLE) / V8_SCOPE_HAS_CLASS_VARIABLE;
    uint64_t name = scope + layout->scope_variables + words * sizeof(uint64_t);
    uint64_t inferred_name = name + 2 * sizeof(uint64_t);
    uint64_t has_inferred_name = (flags & V8_SCOPE_HAS_INFERRED_NAME) / V8_SCOPE_HAS_INFERRED_NAME;
    uint64_t start = layout->scope_variables > V8_SCOPE_POSITIONS
                         ? scope + V8_SCOPE_POSITIONS
                         : inferred_name + has_inferred_name * sizeof(uint64_t);

    if (!v8_read_word(reader, name, &word))
        return false;
    v8_push_string(state, V8_ITEM_NAME, word, false);
    if (has_inferred_name && v8_read_word(reader, inferred_name, &word))
        v8_push_string(state, V8_ITEM_INFERRED_NAME, word, false);
    if (!v8_read_word(reader, start, &word))
        return false;
    uint32_t part[] = { v8_smi(word), flags >> V8_SCOPE_KIND_SHIFT & V8_SCOPE_KIND_MASK };
    return capture_emit(reader.env, V8_ITEM_START, 0, part, sizeof(part));
}
