// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Copies a thread's Python frames, innermost first. Each step returns the phase of the next.
//
// The thread may stand at any instruction, so its top frame may be half written. Nothing here
// relies on a pointer being valid.
#pragma once

#include "runtime/python/reader_code.h"

/** Makes @p cframe the next one, unless it is null or unreadable. */
static ALWAYS_INLINE void python_look_ahead(struct python_state *state,
                                            const struct python_layout *layout, uint64_t cframe,
                                            struct capture_env *env)
{
    state->outer_cframe = state->outer_top = 0;
    // The link is the last field.
    if (!cframe || !python_load(state, env, cframe, layout->cframe_previous + sizeof(cframe)))
        return;
    state->outer_cframe = cframe;
    state->outer_top = python_word(state->window, layout->cframe_frame);
    state->outer_previous = python_word(state->window, layout->cframe_previous);
}

/** The key that CPython keeps the state under works outside the interpreter lock too. */
static ALWAYS_INLINE enum python_phase python_find_thread(struct python_state *state,
                                                          const struct python_config *own,
                                                          uint64_t thread_pointer,
                                                          struct capture_env *env)
{
    uint64_t table, thread, id, top;
    if (!python_read_word(env, thread_pointer + own->thread_key.table, &table) || !table ||
        !python_read_word(env, table + own->thread_key.entry, &thread) || !thread ||
        !python_read_word(env, thread + own->layout.thread_id, &id) || id != thread_pointer ||
        !python_read_word(env, thread + own->layout.thread_frame, &top))
        return PYTHON_DONE;

    if (own->layout.cframe_previous) {
        python_look_ahead(state, &own->layout, top, env);
        return PYTHON_ENTER_CFRAME;
    }
    state->frame = top;
    return PYTHON_READ_FRAME;
}

/** Begins the frames of one call of the evaluator. They end at the top frame of the next call. */
static ALWAYS_INLINE enum python_phase python_enter_cframe(struct python_state *state,
                                                           const struct python_layout *layout,
                                                           struct capture_env *env)
{
    state->cframe = state->outer_cframe;
    state->frame = state->outer_top;
    state->frame_count = 0;
    python_look_ahead(state, layout, state->outer_previous, env);
    return PYTHON_READ_FRAME;
}

static ALWAYS_INLINE enum python_phase python_end_frames(struct python_state *state,
                                                         struct capture_env *env)
{
    bool is_whole = state->frame == state->outer_top;
    if (!state->outer_cframe) {
        if (!is_whole)
            capture_emit(env, PYTHON_ITEM_UNREADABLE, 0, &state->frame, sizeof(state->frame));
        else if (state->last_frame)
            capture_emit(env, PYTHON_ITEM_END, 0, &state->last_frame, sizeof(state->last_frame));
        return PYTHON_DONE;
    }
    if (!capture_emit(env, PYTHON_ITEM_ENTRY, !is_whole, &state->cframe, sizeof(state->cframe)))
        return PYTHON_DONE;
    return PYTHON_ENTER_CFRAME;
}

/** Stale links can form a cycle. Brent's method finds it within a few rounds. */
static ALWAYS_INLINE bool python_is_in_cycle(struct python_state *state, uint64_t frame)
{
    uint32_t count = state->frame_count++;
    if (!(count & (count - 1)))
        state->milestone = frame;
    return state->frame == state->milestone;
}

/** From 3.11 on, a frame mostly lies just above its caller's. Before, each is an object. */
static ALWAYS_INLINE const uint64_t *python_view_frame(struct python_state *state,
                                                       const struct python_layout *layout,
                                                       struct capture_env *env)
{
    uint64_t size = layout->frame_size % PYTHON_WINDOW_SIZE;
    if (!state->frame || state->frame % sizeof(uint64_t))
        return NULL;
    if (layout->position == PYTHON_POSITION_POINTER)
        return capture_view(env, CAPTURE_DOWNWARD, state->frame, state->window, size);
    return python_load(state, env, state->frame, size) ? state->window : NULL;
}

static ALWAYS_INLINE enum python_phase python_read_frame(struct python_state *state,
                                                         const struct python_layout *layout,
                                                         struct capture_env *env)
{
    const uint64_t tag_bits = 3; // of a _PyStackRef, from 3.14 on

    uint64_t frame = state->frame;
    const uint64_t *words =
        frame == state->outer_top ? NULL : python_view_frame(state, layout, env);
    if (!words)
        return PYTHON_END_FRAMES;
    state->frame = python_word(words, layout->frame_previous);
    if (python_is_in_cycle(state, frame))
        return PYTHON_END_FRAMES;

    if (layout->frame_owner &&
        (uint8_t)python_field(words, layout->frame_owner) >= layout->first_entry_owner) {
        if (!state->cframe && !capture_emit(env, PYTHON_ITEM_ENTRY, 0, &frame, sizeof(frame)))
            return PYTHON_DONE;
        return PYTHON_READ_FRAME;
    }

    state->last_frame = frame;
    state->position = layout->position == PYTHON_POSITION_POINTER
                          ? python_word(words, layout->frame_position)
                          : python_field(words, layout->frame_position);
    state->copy = layout->frame_copy ? python_field(words, layout->frame_copy) : 0;
    state->code = python_word(words, layout->frame_code) & ~tag_bits;
    const struct python_recent *recent = python_recent_slot(state);
    state->key = recent->key;
    return recent->code == state->code ? PYTHON_SEND_FRAME : PYTHON_READ_CODE;
}

/** The frame's offset into its bytecode, in bytes. Negative before the first instruction. */
static ALWAYS_INLINE uint32_t python_offset(const struct python_state *state,
                                            const struct python_layout *layout,
                                            struct capture_env *env)
{
    if (layout->position == PYTHON_POSITION_BYTES)
        return state->position;
    if (layout->position == PYTHON_POSITION_UNITS)
        return state->position * 2;

    // A _PyCodeArray is a count and then the copies, of which the first is the code's own.
    uint64_t bytecode = state->code + layout->code_size, copies;
    if (state->copy &&
        (!python_read_word(env, state->code + layout->code_copies, &copies) ||
         !python_read_word(env, copies + (state->copy + 1ULL) * sizeof(uint64_t), &bytecode)))
        return INT32_MAX;
    return state->position - bytecode;
}

static ALWAYS_INLINE enum python_phase python_send_frame(struct python_state *state,
                                                         const struct python_layout *layout,
                                                         struct capture_env *env)
{
    uint8_t tag = state->code ? PYTHON_ITEM_FRAME : PYTHON_ITEM_UNREADABLE;
    if (!capture_emit(env, tag, python_offset(state, layout, env), &state->key, sizeof(state->key)))
        return PYTHON_DONE;
    return PYTHON_READ_FRAME;
}

static ALWAYS_INLINE enum python_phase
python_rare_step(struct capture *capture, const struct python_config *own, struct capture_env *env)
{
    struct python_state *state = (struct python_state *)capture->state;
    switch (state->phase) {
    case PYTHON_FIND_THREAD:
        return python_find_thread(state, own, capture->thread_pointer, env);
    case PYTHON_ENTER_CFRAME:
        return python_enter_cframe(state, &own->layout, env);
    case PYTHON_SEND_PART:
        return python_send_part(state, &own->layout, env);
    case PYTHON_SEND_LINES:
        return python_send_lines(state, env);
    case PYTHON_END_FRAMES:
        return python_end_frames(state, env);
    default:
        return PYTHON_DONE;
    }
}

static ALWAYS_INLINE bool python_capture_step(struct capture *capture,
                                              const struct runtime_config *config,
                                              struct capture_env *env)
{
    struct python_state *state = (struct python_state *)capture->state;
    const struct python_config *own = (const struct python_config *)config->words;

    // A frame whose code has been described takes a step for each digest.
    enum python_phase phase = state->phase;
    if (phase > PYTHON_SEND_FRAME || phase == PYTHON_FIND_THREAD) {
        phase = python_rare_step(capture, own, env);
    } else {
        if (phase == PYTHON_READ_FRAME)
            phase = python_read_frame(state, &own->layout, env);
        if (phase == PYTHON_READ_CODE)
            phase = python_read_code(state, own, env);
        if (phase == PYTHON_DIGEST_PART)
            phase = python_digest_part(state, &own->layout, env);
        else if (phase == PYTHON_DIGEST_LINES)
            phase = python_digest_lines(state, env);
        if (phase == PYTHON_CHECK_KEY)
            phase = python_check_key(state, env);
        if (phase == PYTHON_SEND_FRAME) {
            capture->depth++;
            phase = python_send_frame(state, &own->layout, env);
        }
    }
    state->phase = phase;
    return phase != PYTHON_DONE;
}
