// Stops one thread for a moment. A thread is traced only from the request until it runs on, so at
// all other times its signals, its execs and its own use of ptrace are none of our business.
//
// This blocks all signals of the calling process, and collects every status of a child.
#pragma once

#include <poll.h>

#include "base/vec.h"
#include "engine/ptrace/calls.h"

struct hold {
    pid_t pid, tid;
    bool is_finishing; // It runs, but is traced until its exec or `transfer` is done.
    bool is_in_exec;
    bool is_in_call;
    struct transfer transfer;
};

/** The threads that we trace. */
struct holds {
    VEC(struct hold) list;
    uint64_t check_ns; // when those that the kernel has taken from us are next looked for
    pid_t child;       // whose wait status is wanted; 0 once it is here
    int child_status;
};

/** A thread that stands still until holds_release(). */
struct stop {
    pid_t tid;
    int status;
    bool is_second; // It has finished a transfer since its last stop, and stands at the same place.
    struct user_regs_struct regs;
};

void holds_init(struct holds *holds, pid_t child);

/** The hold on a thread, or NULL. */
struct hold *holds_find(const struct holds *holds, pid_t tid);

/** Asks a thread to stop, without waiting. Gives 0 or an errno: EAGAIN if another has stopped. */
int holds_request(struct holds *holds, pid_t pid, pid_t tid);

/** Sleeps until a thread stops, @p fd is ready, or the clock reaches @p until_ns. */
void holds_wait(struct holds *holds, struct pollfd *fd, uint64_t until_ns);

/** Notices the threads that have stopped, without sleeping. Returns whether there is one. */
bool holds_poll(void);

/** Gives the next thread that has stopped, if there is one. */
bool holds_next(struct holds *holds, struct stop *out);

/** Lets the thread run on as if nothing had happened. */
void holds_release(struct holds *holds, struct stop *stop);

/**
 * Releases every thread, however long it takes to stop or to finish its transfer. Even one in an
 * uninterruptible sleep needs that: the request stays pending, and breaks the call's next wait.
 */
void holds_release_all(struct holds *holds);
