// Who wants this process's threads sampled: a recorder, the flight recorder, both or neither.
// Async-signal-safe.
#pragma once

#include "engine/signal/target/channel.h"
#include "engine/signal/target/listener.h"

struct demand {
    _Atomic(sample_listener *) listener;
    _Atomic uint64_t listener_period_ns;
    _Atomic bool wants_alt_stacks;
    _Atomic uint32_t epoch; // changes when threads have to start their tickers anew

    /** Set once the flight recorder has been started. Runs just before a deadly seccomp filter. */
    _Atomic(void (*)(void)) after_retreat;
};

extern struct demand demand;

/** 0 if no one wants samples. */
static inline uint64_t demand_period_ns(void)
{
    return channel_is_open() ? channel.period_ns : demand.listener ? demand.listener_period_ns : 0;
}

/** Whether a thread needs our memory and alternate stack. */
static inline bool demand_wants_threads(void)
{
    return !channel.is_abandoned && (demand_period_ns() || demand.wants_alt_stacks);
}
