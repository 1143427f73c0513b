// No ratio tells a bomb from real data: perf's copies of stacks pack a thousandfold.
#include "base/input_limit.h"

#include <sys/resource.h>

#define MAX_HELD_SIZE (4096 * MIB)

// A file's start may pack better than its rest, so a forecast counts only if it is far beyond.
#define MAX_FORECAST_SIZE (64 * MAX_HELD_SIZE)
#define FORECAST_BASIS_SIZE (32 * MIB)

/** A growing buffer takes up to twice its contents, and what is made of them needs room too. */
static uint64_t max_held_size(void)
{
    static const int resources[] = { RLIMIT_AS, RLIMIT_DATA };
    uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * getpagesize();
    for (size_t i = 0; i < ARRAY_SIZE(resources); i++) {
        struct rlimit limit;
        if (!getrlimit(resources[i], &limit))
            memory = MIN(memory, limit.rlim_cur);
    }
    return MIN(MAX_HELD_SIZE, memory / 3);
}

struct cairn_error *input_limit_check(uint64_t held, uint64_t packed_used, uint64_t packed_size,
                                      const char *remedy)
{
    if (held < FORECAST_BASIS_SIZE)
        return NULL;
    uint64_t most = max_held_size();
    unsigned long long most_mib = most / MIB;
    double forecast = packed_used ? (double)held / packed_used * packed_size : 0;
    if (forecast > MAX_FORECAST_SIZE)
        return error_create(
            "it would unpack to about %.0f GiB, and Cairn holds at most %llu MiB: %s",
            forecast / (1024 * MIB), most_mib, remedy);
    if (held > most)
        return error_create("it has more than the %llu MiB that Cairn holds in memory: %s",
                            most_mib, remedy);
    return NULL;
}
