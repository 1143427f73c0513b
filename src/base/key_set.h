// A set of 64-bit keys that numbers them from 0 in the order of their arrival, so that the caller
// can keep values in arrays beside it. All zeros is the empty set.
#pragma once

#include <stdbool.h>

#include "base/index.h"
#include "base/vec.h"

struct key_set {
    VEC(uint64_t) keys; // by row
    struct index index; // leaves out keys that equal their row: 0, 1, 2... needs no hashing
};

/** The row of @p key, or INDEX_NONE. */
uint32_t key_set_find(const struct key_set *set, uint64_t key);

/** The row of @p key, which is the last one if the key is new. */
uint32_t key_set_add(struct key_set *set, uint64_t key);

void key_set_deinit(struct key_set *set);

static inline bool key_set_has(const struct key_set *set, uint64_t key)
{
    return key_set_find(set, key) != INDEX_NONE;
}

static inline uint64_t key_pair(uint32_t first, uint32_t second)
{
    return (uint64_t)first << 32 | second;
}

static inline uint32_t key_first(uint64_t pair)
{
    return pair >> 32;
}

static inline uint32_t key_second(uint64_t pair)
{
    return (uint32_t)pair;
}
