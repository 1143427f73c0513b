// Sums samples by their stack and their state.
#include "record/totals.h"

void totals_deinit(struct totals *totals)
{
    key_set_deinit(&totals->keys);
    vec_deinit(&totals->weights);
}

void totals_add(struct totals *totals, const struct profile_sample *sample)
{
    uint32_t row = key_set_add(&totals->keys, key_pair(sample->stack, sample->is_waiting));
    vec_resize(&totals->weights, totals->keys.keys.count);
    totals->weights.items[row] += sample->weight;
}

void totals_put_in(const struct totals *totals, struct profile *profile)
{
    profile->samples.count = 0;
    for (size_t row = 0; row < totals->weights.count; row++) {
        uint64_t key = totals->keys.keys.items[row];
        for (uint64_t left = totals->weights.items[row]; left;) {
            struct profile_sample total = { .stack = key_first(key),
                                            .weight = MIN(left, UINT32_MAX),
                                            .is_waiting = key_second(key) };
            vec_push(&profile->samples, total);
            left -= total.weight;
        }
    }
}
