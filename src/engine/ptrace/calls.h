// Hides a stop from the system call that it has interrupted.
//
// To the kernel, a request to stop is like a signal. Most calls are restarted afterwards, but some
// fail with EINTR, and a transfer that has begun returns early.
#pragma once

#include <sys/stat.h>
#include <sys/types.h>
#include <sys/user.h>

#include "walk/walk.h"

/** Whether the thread is on its way out of a system call. */
bool call_is_returning(const struct user_regs_struct *regs);

/** Whether that call would be waiting, had it not been interrupted. */
bool call_was_waiting(pid_t tid, const struct user_regs_struct *regs);

/** Whether that call was interrupted, and may have given up its work to begin it again. */
bool call_starts_over(const struct user_regs_struct *regs);

/** Whether that call has failed with EINTR. */
bool call_has_failed(const struct user_regs_struct *regs);

/**
 * Changes @p regs so that an interrupted call is made again, unless a handler runs. False if it was
 * not interrupted, or can be left to the kernel.
 */
bool call_repeat(pid_t tid, struct user_regs_struct *regs);

/** Whether a blocked thread waits in a call that is restarted with the time that it has left. */
bool call_can_be_woken(pid_t tid);

/** What a signal without a handler would do to a thread's call, unless that is mended. */
enum call_risk {
    CALL_UNSEEN, // The thread is not blocked in one.
    CALL_STURDY,
    CALL_AWAITS_SOCKET, // It depends on the socket's options.
    CALL_FRAIL,
};

/** With CALL_AWAITS_SOCKET, it gives the thread's descriptor. */
enum call_risk call_find_risk(pid_t tid, int *fd);

/** A blocking read or write that has returned early. The thread is made to do the rest. */
struct transfer {
    struct user_regs_struct regs; // as the call has left them, but the result counts all so far
    uint64_t size;                // that the program has asked for, in bytes, messages or events
    uint64_t vector, vector_count;
    uint64_t number, flags; // of the calls that do the rest
    struct stat file;
};

/** False if the call was not cut short, or its rest cannot be done safely. */
bool transfer_begin(struct transfer *transfer, pid_t tid, const struct user_regs_struct *regs);

/** Gives the registers with which the thread makes the next call. False if nothing is left. */
bool transfer_next(const struct transfer *transfer, pid_t tid, struct user_regs_struct *regs);

/** Takes in the result of that call. False if it has met an error or the end of the data. */
bool transfer_advance(struct transfer *transfer, const struct user_regs_struct *regs);

/** Gives the registers for a walk, and the thread pointer. False for a 32-bit program. */
bool call_read_registers(const struct user_regs_struct *regs, struct walk_regs *out,
                         uint64_t *thread_pointer);
