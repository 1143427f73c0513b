// Takes the stack of every thread of some processes, through the ptrace engine and a recorder.
#pragma once

#include "base/key_set.h"
#include "base/proc.h"
#include "record/recorder.h"

struct snapshot_thread {
    pid_t pid, tid;
    struct proc_stat stat;     // from just before its stack was taken
    VEC(char *) kernel_frames; // innermost first; only root may read them
    uint32_t stack;            // PROFILE_NONE: it could not be taken
    bool is_certain;           // The stack is whole, and no frame was guessed.
};

/** All zeros is fit for snapshot_deinit(). */
struct snapshot {
    const struct profile *profile;
    VEC(struct snapshot_thread) threads; // by process, in the order of their beginning

    struct key_set tids; // numbers the threads
    struct engine *engine;
    struct recorder *recorder;
};

/** @p scope names processes, whose children are left out. */
MUST_USE struct cairn_error *snapshot_take(struct snapshot *snapshot,
                                           const struct engine_scope *scope, uint32_t max_depth);
void snapshot_deinit(struct snapshot *snapshot);
