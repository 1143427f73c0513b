// The threads being sampled, and the memory that each has for it. Async-signal-safe.
#pragma once

#include "engine/signal/target/local_capture.h"
#include "engine/signal/target/local_walk.h"
#include "engine/signal/target/pool.h"
#include "engine/signal/target/ticker.h"

enum { THREAD_NAME_SIZE = 16 };

/** Keeps samples from taking over half of a thread's time. */
struct pace {
    uint64_t rest_end_ns; // no sample is taken before
    uint64_t cost_ns;     // of the last sample
    uint32_t weight;      // of those that were put off
};

/** Lies right above the stack that the signal handler works on. */
struct sampled_thread {
    _Alignas(16) struct ticker ticker;
    struct pool_slot *slot;
    _Atomic pid_t tid;
    _Atomic uint32_t epoch; // of the demand that its ticker was started for
    struct pace pace;
    struct local_walk local;

    // The handler needs an alternate stack, or it would overflow a fiber's. This one serves unless
    // the program sets its own.
    stack_t alt_stack;
    stack_t program_alt_stack; // what the program is told while ours is in place

    char name[THREAD_NAME_SIZE];
    uint64_t name_check_ns; // 0: it has no sample yet
    bool is_on_alt_stack;   // in the sample being taken
    bool has_lost_mapping;  // likewise
    struct capture_env capture;
    struct walk_frame frames[]; // and after them, the captured items
};

/** NULL if the calling thread is not sampled. */
extern __thread struct sampled_thread *thread_current;

/** Takes the calling thread in, or restarts its ticker. In our handler, pass that its context. */
void thread_start(ucontext_t *context);

/** Whether that has been done for @p tid since the demand last changed. */
bool thread_is_up_to_date(pid_t tid);

/** Reports the system time that no sample has taken, because none will: as at the exit. */
void thread_settle(void);

// These bracket an exec, which must find no signal of ours pending, nor on its way.
void thread_pause(void);
void thread_resume(void);

/** Stops the signals of all threads. */
void thread_stop_all(void);

/** Calls @p visit with the id of each thread that is sampled, or has been until now. */
void thread_for_each(void (*visit)(pid_t tid));

/** In a forked child, which has inherited every thread's memory but no timer or event. */
void thread_after_fork(void);

/** Whether perf events may be used. */
bool thread_may_use_perf(void);

/** Keeps this process, and those that it forks, from opening any more of them. */
void thread_forbid_perf(void);

/** Call once, before any thread starts. Not async-signal-safe. */
bool thread_prepare(void);

/** Reports the calling thread's name if it has changed. */
void thread_check_name(struct sampled_thread *thread);
