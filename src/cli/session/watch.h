// Waits for the targets' end, for a signal that asks us to stop, or for an engine.
#pragma once

#include "base/vec.h"
#include "engine/engine.h"
#include "record/launch.h"

struct watched_process {
    pid_t pid;
    int fd; // readable once it has ended; -1 where pidfd_open() is refused
};

struct watch {
    struct launch *launch; // NULL when attached
    int signal_fd;
    unsigned interruptions; // by Ctrl-C and its like

    const struct engine_scope *scope;
    VEC(struct watched_process) processes; // those of the scope that have not ended
    bool was_populated;                    // the scope's cgroup, at the start
};

/**
 * Watches either @p launch or @p scope. Takes over this process's signals, so a command must have
 * been forked before.
 */
MUST_USE struct cairn_error *watch_init(struct watch *watch, struct launch *launch,
                                        const struct engine_scope *scope);
void watch_deinit(struct watch *watch);

/** Waits for a signal, for either descriptor, or for @p timeout_ms. Each may be -1. */
void watch_wait(struct watch *watch, int fd, int other_fd, int timeout_ms);

/**
 * Whether the command or all named processes have ended, or the cgroup has been emptied or
 * removed. A cgroup that was empty at the start may be filled and emptied any number of times.
 */
bool watch_have_targets_ended(struct watch *watch);
