// A set of numbered keys.
#include "base/key_set.h"

uint32_t key_set_find(const struct key_set *set, uint64_t key)
{
    if (key < set->keys.count && set->keys.items[key] == key)
        return key;
    struct index_probe probe = index_probe(&set->index, hash_combine(0, key));
    uint32_t row = index_next(&probe);
    while (row != INDEX_NONE && set->keys.items[row] != key)
        row = index_next(&probe);
    return row;
}

uint32_t key_set_add(struct key_set *set, uint64_t key)
{
    uint32_t row = key_set_find(set, key);
    if (row != INDEX_NONE)
        return row;
    row = set->keys.count;
    vec_push(&set->keys, key);
    if (key != row)
        index_add(&set->index, hash_combine(0, key), row);
    return row;
}

void key_set_deinit(struct key_set *set)
{
    vec_deinit(&set->keys);
    index_deinit(&set->index);
}
