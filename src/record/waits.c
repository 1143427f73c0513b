// A thread's waiting time runs through one clock, which stands still between waits. Each time that
// it passes a whole period, the wait of that moment gains a weight of 1.
#include "record/waits.h"

#include "base/hash.h"

void wait_open(struct wait *wait, const struct profile_sample *sample, uint64_t period_ns)
{
    // From a phase of 0, threads that wait less than a period in all would never be seen.
    if (!wait->has_phase)
        wait->carry_ns = (int64_t)(hash_combine(sample->time_ns, sample->thread) % period_ns);
    wait->has_phase = wait->is_open = true;
    wait->start_ns = MAX(sample->time_ns, wait->end_ns);
    wait->sample = *sample;
    wait->sample.time_ns = wait->start_ns;
}

void wait_revise(struct wait *wait, const struct profile_sample *sample)
{
    wait->sample.stack = sample->stack;
    wait->sample.tag = sample->tag;
}

struct profile_sample wait_cut(struct wait *wait, uint64_t time_ns, uint64_t period_ns)
{
    struct profile_sample sample = wait->sample;
    sample.weight = 0;
    if (!wait->is_open)
        return sample;

    time_ns = MAX(time_ns, sample.time_ns);
    int64_t waited_ns = wait->carry_ns + (int64_t)(time_ns - sample.time_ns);
    sample.weight = MIN((uint64_t)MAX(waited_ns, 0) / period_ns, UINT32_MAX);
    sample.time_ns += MAX((int64_t)period_ns - wait->carry_ns, 0);
    wait->carry_ns = waited_ns - (int64_t)(sample.weight * period_ns);
    wait->sample.time_ns = time_ns;
    return sample;
}

struct profile_sample wait_close(struct wait *wait, uint64_t time_ns, uint64_t period_ns)
{
    struct profile_sample sample = wait_cut(wait, time_ns, period_ns);
    if (wait->is_open) {
        wait->end_ns = MAX(time_ns, wait->start_ns);
        wait->carry_ns -= (int64_t)(wait->sample.time_ns - wait->end_ns);
    }
    wait->is_open = false;
    return sample;
}
