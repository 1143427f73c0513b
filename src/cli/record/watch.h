// Waits for the command's end, for a signal that asks us to stop, or for an engine.
#pragma once

#include "record/launch.h"

struct watch {
    struct launch *launch;
    int signal_fd;
    unsigned interruptions; // by Ctrl-C and its like
};

/** Takes over this process's signals, so the command must have been forked before. */
MUST_USE struct cairn_error *watch_init(struct watch *watch, struct launch *launch);
void watch_deinit(struct watch *watch);

/** Waits for a signal, for @p fd unless it is -1, or for @p timeout_ms unless that is -1. */
void watch_wait(struct watch *watch, int fd, int timeout_ms);
