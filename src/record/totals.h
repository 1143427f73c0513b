// The summed weight of each stack, which outlasts the samples that have been saved.
#pragma once

#include "base/key_set.h"
#include "profile/profile.h"

/** All zeros is empty. Most nodes of the tree of stacks end no sample, and take no room here. */
struct totals {
    struct key_set keys; // pairs of a stack and whether it waited
    VEC(uint64_t) weights;
};

void totals_deinit(struct totals *totals);
void totals_add(struct totals *totals, const struct profile_sample *sample);

/** Replaces the samples of @p profile by one for each sum, or more if a weight cannot hold it. */
void totals_put_in(const struct totals *totals, struct profile *profile);
