// Times libcairn's calls beside their yardsticks, in turns, and prints nanoseconds for each.
#define UNW_LOCAL_ONLY
#include <cairn.h>
#include <libunwind.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { DEPTH = 64, CAPACITY = 128, ROUNDS = 31, CALLS = 200000, WALKS = 5000 };

static void *addresses[CAPACITY];

#define DEFINE_LOOP(name, count, statement)                                                        \
    __attribute__((noinline)) static long name(void)                                               \
    {                                                                                              \
        for (long i = 0; i < (count); i++) {                                                       \
            statement;                                                                             \
        }                                                                                          \
        return count;                                                                              \
    }

DEFINE_LOOP(read_clock, CALLS, clock_gettime(CLOCK_MONOTONIC, &(struct timespec){ 0 }))
DEFINE_LOOP(push_and_pop, CALLS, cairn_label_push("label", NULL); cairn_label_pop())
DEFINE_LOOP(scoped_label, CALLS, CAIRN_LABEL("label"))
DEFINE_LOOP(mark, CALLS, cairn_mark("request", "GET /index.html"))
DEFINE_LOOP(walk_cairn, WALKS, cairn_backtrace(addresses, CAPACITY))
DEFINE_LOOP(walk_libunwind, WALKS, unw_backtrace(addresses, CAPACITY))

static struct measure {
    const char *name;
    long (*loop)(void);
    bool is_recording;
    double ns[ROUNDS];
} measures[] = {
    { .name = "clock_gettime", read_clock },
    { .name = "label", push_and_pop },
    { .name = "scoped_label", scoped_label },
    { .name = "marker_stopped", mark },
    { .name = "marker", mark, true },
    { .name = "cairn_backtrace", walk_cairn },
    { .name = "unw_backtrace", walk_libunwind },
};

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/** The first frames differ, because the two calls do. */
__attribute__((noinline)) static bool find_same_frames(void)
{
    void *theirs[CAPACITY];
    int count = cairn_backtrace(addresses, CAPACITY);
    printf("frames %d\n", count);
    return count == unw_backtrace(theirs, CAPACITY) &&
           !memcmp(addresses + 1, theirs + 1, (count - 1) * sizeof(void *));
}

__attribute__((noinline)) static void measure_all(void)
{
    printf("same_frames %d\n", find_same_frames());
    const size_t count = sizeof(measures) / sizeof(*measures);
    for (int round = 0; round < ROUNDS; round++) {
        for (struct measure *measure = measures; measure < measures + count; measure++) {
            if (measure->is_recording && cairn_start(NULL))
                exit(EXIT_FAILURE);
            uint64_t start = cairn_now();
            long calls = measure->loop();
            measure->ns[round] = (double)(cairn_now() - start) / (double)calls;
            cairn_stop();
        }
    }
    for (struct measure *measure = measures; measure < measures + count; measure++) {
        qsort(measure->ns, ROUNDS, sizeof(double), ascending);
        printf("%s %.2f\n", measure->name, measure->ns[ROUNDS / 2]);
    }
}

// Functions with frames of different sizes call each other in turn.
#define DEFINE_LEVEL(name, next, bytes)                                                            \
    __attribute__((noinline)) static void name(int depth)                                          \
    {                                                                                              \
        volatile char frame[bytes];                                                                \
        frame[0] = 0;                                                                              \
        depth > 1 ? next(depth - 1) : measure_all();                                               \
        (void)frame[0];                                                                            \
    }

static void level_a(int depth);
DEFINE_LEVEL(level_c, level_a, 24)
DEFINE_LEVEL(level_b, level_c, 100)
DEFINE_LEVEL(level_a, level_b, 300)

int main(void)
{
    enum { OTHER_FRAMES = 6 }; // the loop, measure_all(), main() and the C library's start-up
    level_a(DEPTH - OTHER_FRAMES);
    return 0;
}
