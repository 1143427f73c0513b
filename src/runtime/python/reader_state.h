// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The progress of CPython's reader through one thread, and how it looks at an object.
#pragma once

#include "base/hash.h"
#include "runtime/capture_env.h"
#include "runtime/python/layout.h"

enum python_phase {
    PYTHON_FIND_THREAD,

    // What most frames go through.
    PYTHON_READ_FRAME,
    PYTHON_READ_CODE,
    PYTHON_DIGEST_PART,
    PYTHON_DIGEST_LINES,
    PYTHON_CHECK_KEY,
    PYTHON_SEND_FRAME,

    PYTHON_ENTER_CFRAME,
    PYTHON_SEND_PART,
    PYTHON_SEND_LINES,
    PYTHON_END_FRAMES,
    PYTHON_DONE,
};

enum { PYTHON_RECENT_BITS = 4 };

/** Code that has been read in this sample. It spares recursion most of the work. */
struct python_recent {
    uint64_t code, key;
};

/** Laid over capture.state. */
struct python_state {
    uint8_t phase;
    uint8_t part;  // enum python_part: the one that is being digested or sent
    uint32_t copy; // of the bytecode

    // All 0 in versions that have no cframes.
    uint64_t cframe;
    uint64_t outer_cframe, outer_top, outer_previous; // the next one, and its two fields

    uint64_t frame;      // the next one to read
    uint64_t last_frame; // that has been sent
    uint64_t position;
    uint64_t milestone; // a frame that has been passed
    uint32_t frame_count;

    uint64_t code, key; // of that frame; `code` is 0 if it is unreadable
    uint64_t parts[PYTHON_PART_COUNT];
    uint64_t last_file, last_file_digest;
    uint32_t first_line;

    uint32_t digested_size, described_size; // of line tables, in this sample
    uint64_t lines_addr, lines_left;

    struct python_recent recent[1 << PYTHON_RECENT_BITS];
    uint64_t window[PYTHON_WINDOW_SIZE / sizeof(uint64_t)];
};
_Static_assert(sizeof(struct python_state) <= CAPTURE_STATE_WORDS * sizeof(uint64_t), "fits");

static ALWAYS_INLINE struct python_recent *python_recent_slot(struct python_state *state)
{
    return &state->recent[state->code * HASH_MULTIPLIER >> (64 - PYTHON_RECENT_BITS)];
}

static ALWAYS_INLINE bool python_read_word(struct capture_env *env, uint64_t addr, uint64_t *word)
{
    return capture_read(env, addr, word, sizeof(*word));
}

// One read of a whole object costs less than one for each field. The remainders below change no
// valid size or offset: they give the eBPF verifier its bounds.

static ALWAYS_INLINE bool python_load(struct python_state *state, struct capture_env *env,
                                      uint64_t addr, uint64_t size)
{
    return capture_read(env, addr, state->window, size % PYTHON_WINDOW_SIZE);
}

static ALWAYS_INLINE uint64_t python_word(const uint64_t *object, uint64_t offset)
{
    return object[offset % PYTHON_WINDOW_SIZE / sizeof(uint64_t)];
}

/** A field that is narrower than a word, in the low bits. */
static ALWAYS_INLINE uint32_t python_field(const uint64_t *object, uint64_t offset)
{
    return python_word(object, offset) >> (offset % sizeof(uint64_t) * 8);
}
