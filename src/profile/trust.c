// Counting frames by trust.
#include "profile/trust.h"

#include <inttypes.h>

bool trust_applies(const struct profile *profile, uint32_t stack)
{
    const struct profile_stack *node = &profile->stacks.items[stack];
    uint32_t module = profile->locations.items[node->location].module;
    if (module == PROFILE_NONE) // A script frame may stand in the place of a native one.
        return node->trust != TRUST_NONE;
    return profile->modules.items[module].kind != MODULE_KERNEL;
}

void trust_add_node(struct trust_counts *counts, const struct profile *profile, uint32_t stack,
                    uint64_t weight)
{
    const struct profile_stack *node = &profile->stacks.items[stack];
    if (trust_applies(profile, stack))
        counts->frames[node->trust < TRUST_COUNT ? node->trust : TRUST_NONE] += weight;
    if (node->parent == PROFILE_NONE && node->end == WALK_SCAN_LIMIT)
        counts->frames[TRUST_SCAN] += weight;
}

void trust_add_stack(struct trust_counts *counts, const struct profile *profile, uint32_t stack,
                     uint64_t weight)
{
    for (; stack != PROFILE_NONE; stack = profile->stacks.items[stack].parent)
        trust_add_node(counts, profile, stack, weight);
}

uint64_t trust_total(const struct trust_counts *counts)
{
    uint64_t total = 0;
    for (size_t i = 0; i < TRUST_COUNT; i++)
        total += counts->frames[i];
    return total;
}

double trust_mean_depth(const struct trust_counts *counts)
{
    uint64_t walks = counts->frames[TRUST_CTX];
    return walks ? (double)trust_total(counts) / walks : 0;
}

char *trust_format(const struct trust_counts *counts, char out[TRUST_LINE_SIZE])
{
    const uint64_t *frames = counts->frames;
    snprintf(out, TRUST_LINE_SIZE,
             "TOTAL %" PRIu64 " CTX %" PRIu64 " CFI %" PRIu64 " FP %" PRIu64 " SCAN %" PRIu64
             " NONE %" PRIu64 " mean depth %.2f",
             trust_total(counts), frames[TRUST_CTX], frames[TRUST_CFI], frames[TRUST_FP],
             frames[TRUST_SCAN], frames[TRUST_NONE], trust_mean_depth(counts));
    return out;
}
