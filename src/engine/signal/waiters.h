// The threads of wall mode on the signal engine, and the sums of their waits.
//
// The kernel tells the length of every wait, but a stack can be read only while the wait lasts, and
// short ones are often over too soon. So a wait that was seen also stands for the thread's unseen
// waits of about its length, which were as likely to be seen.
#pragma once

#include "base/key_set.h"
#include "engine/event.h"
#include "engine/signal/switches.h"

enum { WAITER_LENGTH_CLASSES = 14 };

enum waiter_state {
    WAITER_RUNNING,
    WAITER_PREEMPTED,
    WAITER_BLOCKED, // and not seen yet
    WAITER_SEEN,    // the recorder repeats its stack
    WAITER_UNKNOWN, // there are no reports about it, so /proc has to be asked
    WAITER_ENDED,
};

struct waiter {
    uint32_t pid, tid;
    enum waiter_state state;
    uint64_t since_ns;
    uint64_t followed_ns; // when libcairn last spoke of it; 0: the recorder does not know it
    uint64_t turns, configs_serial;  // when it was seen
    char new_name[SWITCH_NAME_SIZE]; // or ""

    // Time that no stack has been found for yet, and when the oldest of it was added.
    uint32_t unseen_ns[WAITER_LENGTH_CLASSES];
    uint64_t preempted_ns;
    uint64_t pooled_at_ns;
    uint64_t unseen_rest_ns; // less than a period

    // Running time that samples have counted, less that between the reports of switches.
    int64_t overlap_ns;
};

/** All zeros but the period is the initial state. */
struct waiters {
    uint64_t period_ns;
    struct key_set tids;
    VEC(struct waiter) rows; // by the rows of tids
};

void waiters_deinit(struct waiters *waiters);

/** The thread that has this id at @p time_ns. Adds it if it is new, which moves the rows. */
struct waiter *waiters_get(struct waiters *waiters, uint32_t pid, uint32_t tid, uint64_t time_ns);

/** Ends the thread's wait at @p time_ns, if it has one, and gives it a new state. */
void waiters_move(struct waiters *waiters, struct waiter *waiter, enum waiter_state state,
                  uint64_t time_ns, const struct event_sink *sink);

/**
 * Takes note of a running @p sample, and repeats it for the time that its thread was preempted
 * before it. The kernel does not tell where that was, but it was less than a period of running time
 * away.
 */
void waiters_take_sample(struct waiters *waiters, struct waiter *waiter, const struct event *sample,
                         const struct event_sink *sink);

/** Delivers the thread's time that has no stack yet, without one. */
void waiters_settle(const struct waiters *waiters, struct waiter *waiter,
                    const struct event_sink *sink);

/** Settles what is too old at @p time_ns, and drops the threads that have ended. */
void waiters_sweep(struct waiters *waiters, uint64_t time_ns, const struct event_sink *sink);

/** Delivers the thread's name if it has a new one. */
void waiter_announce_name(struct waiter *waiter, const struct event_sink *sink);
