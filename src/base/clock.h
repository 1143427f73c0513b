// Clocks in nanoseconds. Async-signal-safe.
#pragma once

#include <stdint.h>
#include <time.h>

#include "base/macros.h"

static inline uint64_t clock_ns_of(struct timespec time)
{
    return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec;
}

/** Gives 0 if the clock cannot be read. */
static inline uint64_t clock_read_ns(clockid_t clock)
{
    struct timespec now = { 0 };
    clock_gettime(clock, &now);
    return clock_ns_of(now);
}

/** The clock of all timestamps that engines give. */
static inline uint64_t clock_now_ns(void)
{
    return clock_read_ns(CLOCK_MONOTONIC);
}

/** The processor time that the calling thread has used. */
static inline uint64_t clock_thread_cpu_ns(void)
{
    return clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
}

static inline struct timespec clock_timespec(uint64_t ns)
{
    return (struct timespec){ .tv_sec = ns / NS_PER_S, .tv_nsec = ns % NS_PER_S };
}
