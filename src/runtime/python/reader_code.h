// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The reader's steps for a code object: give it a key, and describe it if the key is new.
//
// CPython frees code and reuses its address, often with the addresses of its name and file as
// well, so no pointer identifies it. Nor does co_version, which starts anew in each interpreter. So
// the key also takes in the contents of the name and the file. Before 3.12 there is no co_version
// to tell two editions of one function apart, so there it takes in the line table too.
#pragma once

#include <stddef.h>

#include "base/hash.h"
#include "runtime/python/items.h"
#include "runtime/python/reader_state.h"

enum {
    PYTHON_DIGEST_WORDS = 16,
    PYTHON_DIGEST_SIZE = PYTHON_DIGEST_WORDS * sizeof(uint64_t),
    /** Of a line table that would take a sample beyond this, only the start is digested. */
    PYTHON_DIGEST_BUDGET = 8 * KIB,
    /** Line tables that would take a sample's descriptions beyond this wait for a later sample. */
    PYTHON_DESCRIPTION_BUDGET = 48 * KIB,
};

/** How a str or bytes object goes on from its length. A bytes object has no state. */
struct python_text_header {
    uint64_t length, hash, state;
};

/** The contents of such an object. */
struct python_text {
    uint64_t addr, size;
    uint32_t width;
};

static ALWAYS_INLINE bool python_find_text(struct capture_env *env,
                                           const struct python_layout *layout, uint64_t object,
                                           const struct python_text_header *header,
                                           struct python_text *text)
{
    text->width = header->state >> layout->str_kind_shift & 7;
    text->size = header->length * text->width;
    if (!(header->state >> layout->str_compact_shift & 1)) // as in an instance of a subclass
        return python_read_word(env, object + layout->str_compact_size, &text->addr);
    bool is_ascii = header->state >> layout->str_ascii_shift & 1;
    text->addr = object + (is_ascii ? layout->str_ascii_size : layout->str_compact_size);
    return true;
}

/** Of the words of the window that hold some of the bytes from @p start to @p end. */
static ALWAYS_INLINE uint64_t python_digest_window(const struct python_state *state, uint64_t start,
                                                   uint64_t end)
{
    uint64_t digest = 0;
#pragma GCC unroll 16
    for (uint64_t i = 0; i < PYTHON_DIGEST_WORDS; i++) {
        // Arithmetic rather than branches, of which the verifier would try every combination.
        uint64_t offset = i * sizeof(uint64_t);
        uint64_t mask = (int64_t)((offset - end) & ~(offset - start)) >> 63;
        digest = (digest ^ digest >> 32 ^ (state->window[i] & mask)) * HASH_MULTIPLIER;
    }
    return digest;
}

/** Takes one read for most strings. Goes by the two ends of a long one. */
static ALWAYS_INLINE bool python_digest_str(struct python_state *state,
                                            const struct python_layout *layout,
                                            struct capture_env *env, uint64_t object,
                                            uint64_t *digest)
{
    const struct python_text_header *header = (const struct python_text_header *)state->window;
    uint64_t window_addr = object + layout->object_length;
    bool is_full = python_load(state, env, window_addr, PYTHON_DIGEST_SIZE);
    struct python_text text;
    if ((!is_full && !python_load(state, env, window_addr, sizeof(*header))) ||
        !python_find_text(env, layout, object, header, &text))
        return false;

    uint64_t start = text.addr - window_addr, end = start + text.size;
    uint64_t head = 0;
    if (!is_full || start > PYTHON_DIGEST_SIZE || end > PYTHON_DIGEST_SIZE) {
        if (text.size > PYTHON_DIGEST_SIZE) {
            if (!python_load(state, env, text.addr, PYTHON_DIGEST_SIZE))
                return false;
            head = python_digest_window(state, 0, PYTHON_DIGEST_SIZE);
        }
        start = 0;
        end = MIN(text.size, PYTHON_DIGEST_SIZE);
        __builtin_memset(state->window, 0, PYTHON_DIGEST_SIZE);
        if (!python_load(state, env, text.addr + text.size - end, end))
            return false;
    }
    *digest = python_digest_window(state, start, end) + hash_combine(head, text.size);
    return true;
}

/** Gives up on this frame's code, but not on its callers. */
static ALWAYS_INLINE enum python_phase python_drop_code(struct python_state *state)
{
    state->code = 0;
    return PYTHON_SEND_FRAME;
}

static ALWAYS_INLINE enum python_phase python_read_code(struct python_state *state,
                                                        const struct python_config *own,
                                                        struct capture_env *env)
{
    const struct python_layout *layout = &own->layout;
    if (!python_load(state, env, state->code, layout->code_size) ||
        python_word(state->window, layout->object_type) != own->code_type)
        return python_drop_code(state);
    // A frame stays linked while it is cleared, which may destroy its code.
    uint64_t references = state->window[0];
    if (!references && !layout->is_free_threaded)
        return python_drop_code(state);

    state->first_line = python_field(state->window, layout->code_first_line);
    uint64_t key = hash_combine(state->code, state->first_line);
    for (unsigned part = 0; part < PYTHON_PART_COUNT; part++) {
        state->parts[part] = python_word(state->window, layout->code_parts[part]);
        key = hash_combine(key, state->parts[part]);
    }
    uint32_t version = layout->code_version ? python_field(state->window, layout->code_version) : 0;
    // The word after the header tells of the bytecode's size, or of the arguments.
    state->key = hash_combine(key, version ?: python_word(state->window, layout->object_length));
    state->part = 0;
    return PYTHON_DIGEST_PART;
}

static ALWAYS_INLINE uint64_t python_current_part(const struct python_state *state)
{
    if (state->part == PYTHON_PART_NAME)
        return state->parts[PYTHON_PART_NAME];
    return state->part == PYTHON_PART_FILE ? state->parts[PYTHON_PART_FILE]
                                           : state->parts[PYTHON_PART_LINES];
}

/** Aims at the code's line table, and returns whether it is there to be read. */
static ALWAYS_INLINE bool python_find_lines(struct python_state *state,
                                            const struct python_layout *layout,
                                            struct capture_env *env)
{
    uint64_t length_addr = state->parts[PYTHON_PART_LINES] + layout->object_length;
    state->lines_addr = length_addr + offsetof(struct python_text_header, state);
    return python_read_word(env, length_addr, &state->lines_left);
}

static ALWAYS_INLINE enum python_phase python_begin_lines_digest(struct python_state *state,
                                                                 const struct python_layout *layout,
                                                                 struct capture_env *env)
{
    if (layout->code_version || !python_find_lines(state, layout, env))
        return PYTHON_CHECK_KEY;
    state->key = hash_combine(state->key, state->lines_left);
    if (state->lines_left <= (uint64_t)PYTHON_DIGEST_BUDGET - state->digested_size)
        state->digested_size += state->lines_left;
    else
        state->lines_left = MIN(state->lines_left, PYTHON_DIGEST_SIZE);
    return state->lines_left ? PYTHON_DIGEST_LINES : PYTHON_CHECK_KEY;
}

static ALWAYS_INLINE enum python_phase python_digest_lines(struct python_state *state,
                                                           struct capture_env *env)
{
    uint64_t size = MIN(state->lines_left, PYTHON_DIGEST_SIZE);
    __builtin_memset(state->window, 0, PYTHON_DIGEST_SIZE);
    if (!python_load(state, env, state->lines_addr, size))
        return PYTHON_CHECK_KEY;
    state->key = hash_combine(state->key, python_digest_window(state, 0, PYTHON_DIGEST_SIZE));
    state->lines_addr += size;
    state->lines_left -= size;
    return state->lines_left ? PYTHON_DIGEST_LINES : PYTHON_CHECK_KEY;
}

static ALWAYS_INLINE enum python_phase python_digest_part(struct python_state *state,
                                                          const struct python_layout *layout,
                                                          struct capture_env *env)
{
    uint64_t object = python_current_part(state), digest = state->last_file_digest;
    if (object != state->last_file && !python_digest_str(state, layout, env, object, &digest))
        return python_drop_code(state);

    if (state->part == PYTHON_PART_FILE) {
        state->last_file = object;
        state->last_file_digest = digest;
    }
    state->key = hash_combine(state->key, digest);
    if (++state->part < PYTHON_PART_LINES)
        return PYTHON_DIGEST_PART;
    return python_begin_lines_digest(state, layout, env);
}

static ALWAYS_INLINE enum python_phase python_check_key(struct python_state *state,
                                                        struct capture_env *env)
{
    *python_recent_slot(state) = (struct python_recent){ state->code, state->key };
    if (!capture_is_new(env, state->key))
        return PYTHON_SEND_FRAME;
    state->part = 0;
    if (capture_emit(env, PYTHON_ITEM_CODE, state->first_line, &state->key, sizeof(state->key)))
        return PYTHON_SEND_PART;
    capture_forget(env, state->key);
    return PYTHON_DONE;
}

/** Leaves the rest of a description to a later sample. */
static ALWAYS_INLINE enum python_phase python_postpone(struct python_state *state,
                                                       struct capture_env *env)
{
    capture_forget(env, state->key);
    return PYTHON_SEND_FRAME;
}

static ALWAYS_INLINE enum python_phase python_send_part(struct python_state *state,
                                                        const struct python_layout *layout,
                                                        struct capture_env *env)
{
    if (state->part == PYTHON_PART_LINES) {
        if (!python_find_lines(state, layout, env))
            return python_postpone(state, env);
        state->lines_left = MIN(state->lines_left, PYTHON_MAX_LINES_SIZE);
        if (state->described_size + state->lines_left > PYTHON_DESCRIPTION_BUDGET)
            return python_postpone(state, env);
        state->described_size += state->lines_left;
        return PYTHON_SEND_LINES;
    }

    uint8_t tag = state->part == PYTHON_PART_NAME ? PYTHON_ITEM_NAME : PYTHON_ITEM_FILE;
    uint64_t object = python_current_part(state);
    struct python_text_header header;
    struct python_text text;
    if (!capture_read(env, object + layout->object_length, &header, sizeof(header)) ||
        !python_find_text(env, layout, object, &header, &text) ||
        !capture_emit_memory(env, tag, text.width, text.addr, MIN(text.size, PYTHON_MAX_TEXT_SIZE)))
        return python_postpone(state, env);
    state->part++;
    return PYTHON_SEND_PART;
}

static ALWAYS_INLINE enum python_phase python_send_lines(struct python_state *state,
                                                         struct capture_env *env)
{
    uint32_t size = MIN(state->lines_left, CAPTURE_MAX_ITEM_SIZE);
    if (!capture_emit_memory(env, PYTHON_ITEM_LINES, 0, state->lines_addr, size))
        return python_postpone(state, env);
    state->lines_addr += size;
    state->lines_left -= size;
    return state->lines_left ? PYTHON_SEND_LINES : PYTHON_SEND_FRAME;
}
