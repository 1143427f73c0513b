// One timer on each processor, which runs the eBPF program.
//
// A timer for each thread would have to be stopped and started at every context switch, and would
// hardly ever fire in a thread that lives less than one period.
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "engine/dither.h"

struct timers {
    VEC(int) fds;
    uint64_t period_ns;
    uint64_t next_change_ns;
    struct dither dither;
};

/** Leaves @p timers for timers_deinit(), on failure too. They do not run yet. */
struct cairn_error *timers_init(struct timers *timers, int cpu_count, int program_fd,
                                uint64_t period_ns);

/** Stops the timers. May be called again. */
void timers_deinit(struct timers *timers);

void timers_start(struct timers *timers);

/** Call often: gives the timers another period when that is due. */
void timers_dither(struct timers *timers);
