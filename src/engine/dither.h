// Keeps a timer out of lockstep with the program. Freestanding.
//
// A timer whose period equals the length of a loop sees the same part of that loop for ever. So
// each run of samples has a period that is about 1% off, by a random amount. Long and short runs
// alternate, which keeps the mean.
#pragma once

#include "base/random.h"

enum { DITHER_RUN_LENGTH = 400 };

struct dither {
    uint64_t random;
    int64_t pending_ns; // the offset that makes up for the last one
};

static inline uint64_t dither_next_period(struct dither *dither, uint64_t period_ns)
{
    int64_t offset = dither->pending_ns;
    dither->pending_ns = 0;
    if (!offset) {
        offset = (int64_t)(period_ns / 200 + random_below(&dither->random, period_ns / 100 + 1));
        if (random_next(&dither->random) & 1)
            offset = -offset;
        dither->pending_ns = -offset;
    }
    return period_ns + offset;
}
