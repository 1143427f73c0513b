// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Where the C library keeps each thread's value for a key of pthread_key_create().
#pragma once

#include <stdbool.h>
#include <stdint.h>

/** The value is at *(*(thread pointer + table) + entry). Part of a configuration. */
struct thread_key {
    uint32_t table, entry;
};

struct runtime_process;

/** Finds the lowest key under which one thread holds @p value. */
bool thread_key_find(const struct runtime_process *process, uint64_t thread_pointer, uint64_t value,
                     struct thread_key *out);
