// Decides at each tick which threads to sample, and what each sample is worth.
#pragma once

#include "engine/ptrace/holds.h"
#include "engine/ptrace/targets.h"

struct sampler {
    struct targets *targets;
    struct holds *holds;
    uint64_t random;
    uint64_t last_tick_ns;
    bool has_noted_refusal, has_noted_strays;
    bool expects_stop; // of a thread on another processor
};

/**
 * Looks at the threads that have run lately, and asks those that run to stop. The tick was due at
 * @p due_ns and stands for @p span_ns. False if all is so quiet that the next can wait.
 */
bool sampler_tick(struct sampler *sampler, uint64_t due_ns, uint64_t span_ns);

/** Samples a thread once, whatever it does. One that waits is stopped only with @p may_wake. */
void sampler_snapshot(struct sampler *sampler, struct target_thread *thread, bool may_wake);

/** Samples and releases the threads that have stopped. */
void sampler_collect(struct sampler *sampler);
