// SPDX-License-Identifier: MIT OR GPL-2.0-only
// What a runtime's reader needs from the world. A source file that includes runtime/readers.h
// defines `struct capture_env` and these functions, which binds them at compile time.
#pragma once

#include "runtime/capture.h"

struct capture_env;

/** Reads the target's memory, which may fail. For eBPF, @p size has an evident bound. */
static ALWAYS_INLINE bool capture_read(struct capture_env *env, uint64_t addr, void *out,
                                       uint32_t size);

/**
 * Like capture_read(), for a record on a stack, whose neighbours will be wanted next. Its address
 * is a multiple of 8, and its size below CAPTURE_MAX_VIEW_SIZE. Returns NULL or its bytes, which
 * may be in @p spare, and last until the next call of any of these functions.
 */
static ALWAYS_INLINE const void *capture_view(struct capture_env *env, enum capture_course course,
                                              uint64_t addr, void *spare, uint32_t size);

// These append one item. They return false if the target's memory cannot be read, or if there is
// no room, which ends the capture and marks the stack as truncated.

/** From the reader's own memory. For eBPF, @p size is a constant. */
static ALWAYS_INLINE bool capture_emit(struct capture_env *env, uint8_t tag, uint32_t value,
                                       const void *bytes, uint32_t size);

/** From the target's memory; at most CAPTURE_MAX_ITEM_SIZE bytes. */
static ALWAYS_INLINE bool capture_emit_memory(struct capture_env *env, uint8_t tag, uint32_t value,
                                              uint64_t addr, uint32_t size);

/** A C string from the target's memory, cut to @p max_size bytes, the last of which is a zero. */
static ALWAYS_INLINE bool capture_emit_string(struct capture_env *env, uint8_t tag, uint32_t value,
                                              uint64_t addr, uint32_t max_size);

/**
 * Whether the decoder of this process may not have been sent what @p key stands for, such as the
 * name of a piece of code. If so, emit that in this sample. A key may count as new many times.
 */
static ALWAYS_INLINE bool capture_is_new(struct capture_env *env, uint64_t key);

/** Takes back capture_is_new(), because what the key stands for could not be read this time. */
static ALWAYS_INLINE void capture_forget(struct capture_env *env, uint64_t key);
