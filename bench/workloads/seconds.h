// Reads a clock, for the workloads that time something.
#pragma once

#include <stdlib.h>
#include <time.h>

static inline double read_seconds(clockid_t clock)
{
    struct timespec now;
    if (clock_gettime(clock, &now))
        exit(EXIT_FAILURE);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}
