// The recorder's side of wall mode on the bpf engine.
#pragma once

#include "engine/bpf/program.h"
#include "engine/outside.h"

/** All zeros is the state in cpu mode, in which these functions do nothing. */
struct bpf_waits {
    struct program *program;
    struct outside *outside;
    uint64_t scheduler_start, scheduler_end; // of the kernel's code; 0: hidden
    uint64_t next_list_ns;                   // 0: not started
    VEC(struct bpf_sleeper) sleepers;
    uint32_t taught_pid, taught_image; // the one process whose runtimes `outside` knows
};

/** Borrows @p program. */
void bpf_waits_init(struct bpf_waits *waits, struct program *program, uint32_t max_depth);
void bpf_waits_deinit(struct bpf_waits *waits);

/** Has the kernel follow waits from now on. */
void bpf_waits_start(struct bpf_waits *waits);

/** Lists all long waits for the last time, and has the kernel report no more. */
void bpf_waits_stop(struct bpf_waits *waits);

/** Delivers the sample of a wait that has lasted from @p start_ns to the time of @p event. */
void bpf_waits_deliver(const struct bpf_waits *waits, struct event *event, uint64_t start_ns,
                       const struct event_sink *sink);

/** Finds the threads that are in long waits, if that is due. Drain the engine, and then look. */
void bpf_waits_list(struct bpf_waits *waits);

/** Reports the waits of those that have still not run. */
void bpf_waits_look(struct bpf_waits *waits, const struct event_sink *sink);
