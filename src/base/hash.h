// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Hash functions for tables in memory. Freestanding. Their values are never stored in files.
#pragma once

#include <stddef.h>
#include <stdint.h>

/** 2^64 divided by the golden ratio: a product with it has well-mixed top bits. */
#define HASH_MULTIPLIER 0x9e3779b97f4a7c15ULL

/** Folds @p value into @p hash. All bits of the result are usable. */
static inline uint64_t hash_combine(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * HASH_MULTIPLIER;
    hash = (hash ^ (hash >> 32)) * HASH_MULTIPLIER;
    return hash ^ (hash >> 29);
}

static inline uint64_t hash_bytes(uint64_t hash, const void *data, size_t size)
{
    const uint8_t *bytes = data;
    uint64_t word;
    for (; size >= sizeof(word); bytes += sizeof(word), size -= sizeof(word)) {
        __builtin_memcpy(&word, bytes, sizeof(word));
        hash = hash_combine(hash, word);
    }
    word = size;
    for (size_t i = 0; i < size; i++)
        word = word << 8 | bytes[i];
    return hash_combine(hash, word);
}
