// Keeps a failed write of ours, to a closed pipe or beyond a size limit, from ending the program,
// and any write from being where a thread is cancelled. Async-signal-safe.
#pragma once

#include <pthread.h>
#include <time.h>

#include "engine/signal/target/machine.h"

#define QUIET_WRITE_SIGNALS (SIGNAL_BIT(SIGPIPE) | SIGNAL_BIT(SIGXFSZ))

struct quiet_write {
    uint64_t mask, pending;
    int cancel_state;
};

static inline struct quiet_write quiet_write_begin(void)
{
    struct quiet_write before = { .mask = machine_set_mask(SIG_BLOCK, QUIET_WRITE_SIGNALS) };
    MACHINE_SYSCALL(SYS_rt_sigpending, &before.pending, sizeof(before.pending));
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before.cancel_state);
    return before;
}

static inline void quiet_write_end(const struct quiet_write *before)
{
    uint64_t ours = QUIET_WRITE_SIGNALS & ~before->pending;
    while (MACHINE_SYSCALL(SYS_rt_sigtimedwait, &ours, NULL, &(struct timespec){ 0 },
                           sizeof(ours)) > 0) {
    }
    machine_set_mask(SIG_SETMASK, before->mask);
    pthread_setcancelstate(before->cancel_state, NULL);
}

#define QUIET_WRITES_IN_SCOPE()                                                                    \
    __attribute__((cleanup(quiet_write_end), unused)) const struct quiet_write quiet_write =       \
        quiet_write_begin()
