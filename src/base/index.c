// The hash index: open addressing with linear probing, at most half full.
#include "base/index.h"

#include <stdlib.h>

#include "base/alloc.h"

enum { FIRST_CAPACITY = 16 };

static void place(struct index *index, struct index_slot slot)
{
    uint32_t position = slot.hash & index->mask;
    while (index->slots[position].row_plus_one)
        position = (position + 1) & index->mask;
    index->slots[position] = slot;
}

static void grow(struct index *index)
{
    struct index_slot *old = index->slots;
    size_t old_capacity = old ? (size_t)index->mask + 1 : 0;
    size_t capacity = MAX(2 * old_capacity, FIRST_CAPACITY);

    index->slots = alloc_zeroed(capacity, sizeof(*index->slots));
    index->mask = capacity - 1;
    for (size_t i = 0; i < old_capacity; i++)
        if (old[i].row_plus_one)
            place(index, old[i]);
    free(old);
}

void index_add(struct index *index, uint64_t hash, uint32_t row)
{
    if (!index->slots || index->count > index->mask / 2)
        grow(index);
    place(index, (struct index_slot){ (uint32_t)hash, row + 1 });
    index->count++;
}

void index_deinit(struct index *index)
{
    free(index->slots);
    *index = (struct index){ 0 };
}
