// Turns time off the processor into few samples of large weight.
#pragma once

#include "profile/profile.h"

/** A thread's waits. All zeros is a thread that has not waited yet. */
struct wait {
    bool is_open;
    bool has_phase;
    uint64_t start_ns, end_ns;    // of the latest one, and of the latest that was closed
    struct profile_sample sample; // what the open wait repeats; its time is the first uncounted
    int64_t carry_ns; // waited, but less than a period; negative if more was counted than waited
};

/** Begins to repeat @p sample from its time or the last wait's end, whichever is later. */
void wait_open(struct wait *wait, const struct profile_sample *sample, uint64_t period_ns);

/** Whether the open wait, if there is one, has begun at the time of @p sample. */
static inline bool wait_is_same(const struct wait *wait, const struct profile_sample *sample)
{
    return wait->is_open && wait->start_ns == sample->time_ns;
}

/** Repeats @p sample for what is left to count of the open wait. */
void wait_revise(struct wait *wait, const struct profile_sample *sample);

/**
 * Counts the open wait up to @p time_ns, and leaves it open. Returns a sample for the whole periods
 * among that time, whose weight may be 0.
 */
struct profile_sample wait_cut(struct wait *wait, uint64_t time_ns, uint64_t period_ns);

/** Likewise, and closes it. If it was cut at a later time, the thread's next waits repay that. */
struct profile_sample wait_close(struct wait *wait, uint64_t time_ns, uint64_t period_ns);
