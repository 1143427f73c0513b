// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Finds a thread-local variable of the target during a sample.
#pragma once

#include "runtime/capture_env.h"
#include "runtime/tls_location.h"

/** The address of the variable in one thread, or 0 if that has no storage for it yet. */
static ALWAYS_INLINE uint64_t tls_address(const struct tls_location *location,
                                          uint64_t thread_pointer, struct capture_env *env)
{
    // As in glibc: tcbhead_t.dtv points at entry 0 of an array of dtv_t, and entry -1 has its
    // length.
    enum { VECTOR_OFFSET = 8, ENTRY_SIZE = 16 };
    const uint64_t unallocated = UINT64_MAX;

    if (!location->module)
        return thread_pointer + location->offset;
    uint64_t vector, length, block;
    if (!capture_read(env, thread_pointer + VECTOR_OFFSET, &vector, sizeof(vector)) ||
        !capture_read(env, vector - ENTRY_SIZE, &length, sizeof(length)) ||
        location->module > length ||
        !capture_read(env, vector + location->module * ENTRY_SIZE, &block, sizeof(block)) ||
        !block || block == unallocated)
        return 0;
    return block + location->offset;
}
