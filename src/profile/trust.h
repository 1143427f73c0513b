// Counts native user frames by how they were found. Locations need not be resolved.
#pragma once

#include "profile/profile.h"

enum { TRUST_LINE_SIZE = 256 };

/** Weighted, like all counts. All zeros is the empty one. */
struct trust_counts {
    uint64_t frames[TRUST_COUNT];
};

/** Whether the frame of a stack node has a trust: it is machine code, and not the kernel's. */
bool trust_applies(const struct profile *profile, uint32_t stack);

/** Counts one node's frame. A root also stands for the frame that the scan limit discarded. */
void trust_add_node(struct trust_counts *counts, const struct profile *profile, uint32_t stack,
                    uint64_t weight);

/** Counts the frames of one sample. */
void trust_add_stack(struct trust_counts *counts, const struct profile *profile, uint32_t stack,
                     uint64_t weight);

uint64_t trust_total(const struct trust_counts *counts);

/** Frames per walk. Each walk has exactly one CTX frame. */
double trust_mean_depth(const struct trust_counts *counts);

/** Writes "TOTAL 9 CTX 1 CFI 8 FP 0 SCAN 0 NONE 0 mean depth 9.00", and returns @p out. */
char *trust_format(const struct trust_counts *counts, char out[TRUST_LINE_SIZE]);
