// What the small programs that the tests profile have in common. Each exits with 0 only if
// profiling has not disturbed it.
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/** Keeps a function whole, and under its own name. */
#ifdef __clang__
#define FRAME __attribute__((noinline, used))
#else
#define FRAME __attribute__((noipa))
#endif

/** After a function's last call, keeps its frame on the stack during that call. */
#define NO_TAIL_CALL() __asm__ volatile("")

#define REQUIRE(condition)                                                                         \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition);                \
            _Exit(EXIT_FAILURE);                                                                   \
        }                                                                                          \
    } while (0)

static inline __attribute__((always_inline)) double clock_seconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/** Computes for about a nanosecond a round, in the caller's own frame. */
static inline __attribute__((always_inline)) void spin(long rounds)
{
    unsigned long value = 1;
    for (long i = 0; i < rounds; i++) {
        value = value * 6364136223846793005UL + 1;
        __asm__ volatile("" : "+r"(value));
    }
}

/** Repeats the statement that follows for so many seconds of the thread's CPU time. */
#define FOR_CPU_SECONDS(seconds)                                                                   \
    for (double end_ = clock_seconds(CLOCK_THREAD_CPUTIME_ID) + (seconds);                         \
         clock_seconds(CLOCK_THREAD_CPUTIME_ID) < end_;)

static inline __attribute__((always_inline)) void burn(double seconds)
{
    FOR_CPU_SECONDS (seconds)
        spin(200000);
}
