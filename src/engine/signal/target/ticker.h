// Sends one thread a signal for each period of CPU time, and says what each signal is worth.
// Async-signal-safe. Call it on that thread with signals blocked, unless noted.
//
// Neither source can fire while the thread waits in the kernel, so no call fails with EINTR:
// - A perf event gives the rate. Without privileges it keeps silent in kernel mode.
// - A POSIX timer fires at the scheduler's ticks, as the thread returns to user mode. A tick that
//   has hit the kernel takes the periods that the perf event has missed, so system time goes to
//   the code that caused it. Where there are no perf events, every tick is a sample.
//
// The program's own timers of CPU time fire at ticks too, and the kernel hands their signal to
// another thread if ours comes with it. So our timer yields while one of them repeats, unless it is
// the only source. System time then has no stack.
#pragma once

#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "engine/dither.h"

struct ticker {
    pid_t tid;
    uint64_t period_ns;
    struct dither dither;

    _Atomic(void *) event; // a mapping keeps the perf event alive without a descriptor; or NULL
    _Atomic int timer;     // -1: none
    bool is_yielding;      // the timer is disarmed
    uint64_t run_period_ns;
    uint32_t signals_left; // until the event is replaced

    uint64_t signal_ns; // the wall clock at the event's last signal; 0 if a tick has come between
    uint64_t due_ns;    // the thread's CPU time at which the next sample is due
    uint64_t missed;    // periods that have ended in the kernel
    uint64_t ticked_ns; // the kernel's count of time by ticks, at the last of them
    uint64_t user_ns;   // likewise, of user time alone

    // Without a perf event:
    uint64_t accounted_ns; // the CPU time that samples have stood for
    uint64_t advance_ns; // by how much the first tick has counted for more than the time before it
    bool has_ticked;
};

enum ticker_kind { TICKER_NONE, TICKER_COARSE, TICKER_FINE };

/** Whether perf events are safe to use in this process. Call once, before any ticker starts. */
bool ticker_prepare(void);

/** Call on any thread when the program has set ITIMER_PROF or ITIMER_VIRTUAL. */
void ticker_note_itimer(int which, bool is_repeating);

/** In a forked child, which has inherited neither. */
void ticker_after_fork(void);

enum ticker_kind ticker_start(struct ticker *ticker, pid_t tid, uint64_t period_ns, bool use_perf);

/** Returns the weight of the sample that a signal calls for, which may be 0. */
uint32_t ticker_weigh(struct ticker *ticker, const siginfo_t *info, bool use_perf);

/** Whether there is system time that no tick will come for. */
static inline bool ticker_has_stranded_time(const struct ticker *ticker)
{
    return ticker->is_yielding && ticker->missed;
}

/** Returns the weight of system time that no sample has taken yet. */
uint32_t ticker_take_missed(struct ticker *ticker);

/**
 * Returns by how much the thread's CPU time exceeds what ticks alone have made of it, since the
 * last call. On a busy machine, short threads tend to run just between two ticks.
 */
int64_t ticker_take_shortfall(struct ticker *ticker);

/** May be called on any thread, and again. */
void ticker_stop(struct ticker *ticker);
