// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Lets a thread run on after a costly sample. The walk of a very deep stack can take a whole
// period, which would all but stop the thread, and swell that stack's share of the profile.
#pragma once

#include "engine/bpf/kernel/access.h"

enum { PACE_REST_FACTOR = 3 }; // So sampling takes at most a quarter of a thread's time.

/** The periods that a sample at @p now_ns stands for, or 0 if it is to be left out. */
static ALWAYS_INLINE uint64_t pace_weigh(struct bpf_pace *pace, uint32_t tid, uint64_t now_ns)
{
    if (pace->tid != tid)
        return 1;
    uint64_t weight = ++pace->owed;
    if (now_ns < pace->rest_end_ns)
        return 0;
    pace->owed = 0;
    return weight;
}

/** Call this after each sample. Returns the periods of another thread that are lost by it. */
static ALWAYS_INLINE uint64_t pace_rest(struct bpf_pace *pace, uint32_t tid, uint64_t start_ns,
                                        uint64_t end_ns, uint64_t period_ns)
{
    // The lesser of two, because a virtual processor may have been stopped in one.
    uint64_t cost_ns = MIN(end_ns - start_ns, pace->cost_ns), lost = pace->owed;
    pace->cost_ns = end_ns - start_ns;
    if (cost_ns * (1 + PACE_REST_FACTOR) < period_ns)
        return 0;
    pace->tid = tid;
    pace->rest_end_ns = end_ns + cost_ns * PACE_REST_FACTOR;
    pace->owed = 0;
    return lost;
}
