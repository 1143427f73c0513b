// Decides whether our own work leaves SIGCHLD open. Async-signal-safe.
//
// The kernel drops an unhandled SIGCHLD only if the child's parent does not block it. Otherwise it
// wakes another thread, whose call may then fail. But a handler must not run in the midst of our
// work: with SA_ONSTACK, it would overwrite the frame of the signal that we are handling.
#pragma once

#include <stdbool.h>
#include <stdint.h>

/** The signals to block before child_signal_enter(). */
uint64_t child_signal_mask(void);

/**
 * Blocks SIGCHLD if it has a handler, or is about to. Otherwise returns true, and the work that
 * follows has to end with child_signal_leave().
 */
bool child_signal_enter(void);
void child_signal_leave(void);

/** Call this before the program gives SIGCHLD a handler. It waits for the work that is begun. */
void child_signal_expect_handler(void);

void child_signal_after_fork(void);
