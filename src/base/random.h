// A small seeded generator, for spreading samples in time and for property tests. Freestanding.
#pragma once

#include "base/hash.h"

/** Advances @p state, which may start at any value. */
static inline uint64_t random_next(uint64_t *state)
{
    *state += HASH_MULTIPLIER;
    return hash_combine(*state >> 31, *state);
}

/** A number from 0 to @p bound - 1. */
static inline uint64_t random_below(uint64_t *state, uint64_t bound)
{
    return random_next(state) % bound;
}
