// Attaches the bpf engine to running processes, and keeps track of those that come and go.
//
// The side band of a thread costs a descriptor for each processor, unless it is inherited. So where
// there are many threads it is taken for whole processors, and what concerns others is dropped.
#pragma once

#include "base/key_set.h"
#include "engine/bpf/program.h"
#include "engine/bpf/sideband.h"

enum attachment_reach { REACH_THREADS, REACH_CGROUP, REACH_PROCESSORS };

/** A process that left its program, at this time, before we had seen that. */
struct unseen_program {
    uint32_t pid;
    uint64_t end_ns;
};

/** All zeros is fit for attachment_deinit(). */
struct attachment {
    const struct engine_scope *scope;
    struct program *program;
    struct sideband *sideband;

    enum attachment_reach reach;
    struct sideband_sources sources;
    struct key_set covered_tids; // with REACH_THREADS

    uint64_t *members; // a bit for each process that the sink has heard of
    VEC(struct unseen_program) unseen;
    uint64_t announced_ns; // when a list of processes was last announced; 0: never
    uint64_t cgroup_moves, next_check_ns;

    const struct event_sink *sink; // during a drain
    struct event_sink filter;
};

/** Borrows the arguments, and leaves @p attachment for attachment_deinit() on failure too. */
MUST_USE struct cairn_error *attachment_init(struct attachment *attachment, struct program *program,
                                             struct sideband *sideband,
                                             const struct engine_scope *scope, int epoll_fd);
void attachment_deinit(struct attachment *attachment);

/**
 * Call before each drain. The first call announces the processes. Returns the sink for the drain's
 * events, which passes those of the scope on to @p sink, and announces newcomers first.
 */
const struct event_sink *attachment_begin_drain(struct attachment *attachment,
                                                const struct event_sink *sink);

/** Call after each drain: reports the processes that were moved into or out of the cgroup. */
void attachment_end_drain(struct attachment *attachment);
