// A hash index over the rows of an array that the caller keeps. It stores only row numbers and
// hashes, so it serves any key. All zeros is the empty index.
//
//     struct index_probe probe = index_probe(&index, hash);
//     for (uint32_t row; (row = index_next(&probe)) != INDEX_NONE;)
//         if (equal(&rows[row], key))
//             return row;
//     index_add(&index, hash, new_row);
#pragma once

#include <stdint.h>

#include "base/hash.h"

#define INDEX_NONE UINT32_MAX

struct index_slot {
    uint32_t hash;
    uint32_t row_plus_one; // 0: free
};

struct index {
    struct index_slot *slots;
    uint32_t mask;
    uint32_t count;
};

/** Goes through the rows that were added under one hash. Adding a row ends it. */
struct index_probe {
    const struct index *index;
    uint32_t hash;
    uint32_t position;
};

static inline struct index_probe index_probe(const struct index *index, uint64_t hash)
{
    return (struct index_probe){ index, (uint32_t)hash, (uint32_t)hash };
}

static inline uint32_t index_next(struct index_probe *probe)
{
    if (!probe->index->slots)
        return INDEX_NONE;
    for (;;) {
        struct index_slot slot = probe->index->slots[probe->position++ & probe->index->mask];
        if (!slot.row_plus_one)
            return INDEX_NONE;
        if (slot.hash == probe->hash)
            return slot.row_plus_one - 1;
    }
}

void index_add(struct index *index, uint64_t hash, uint32_t row);

/** Leaves the empty index. */
void index_deinit(struct index *index);
