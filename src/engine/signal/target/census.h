// Reaches the threads that no wrapper has seen start: those that were there before sampling began,
// and all of them where the wrappers are not in effect.
//
// Such a thread is sent one signal, in whose handler it takes itself in. That comes from a timer on
// the thread's own CPU time, so it cannot cut a wait short.
#pragma once

#include <signal.h>
#include <stdbool.h>

/** Summons the other threads, and keeps doing so from a thread of its own if @p is_continuous. */
void census_take(bool is_continuous);

/** Takes back the summonses that are still open. */
void census_cancel(void);

void census_after_fork(void);

/** Async-signal-safe. */
static inline bool census_is_summons(const siginfo_t *info)
{
    return info->si_code == SI_TIMER && info->si_value.sival_int;
}
