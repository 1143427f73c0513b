// The flight recorder's state. Async-signal-safe.
#pragma once

#include <limits.h>

#include "buffer/ring.h"
#include "engine/signal/target/machine.h"
#include "lib/self.h"

enum { FLIGHT_FILTER_SIZE = 512, FLIGHT_NOTE_SIZE = 1024 };

#define FLIGHT_HIGHEST_RATE 20000
#define FLIGHT_LEAST_BUFFER (64 * KIB)
#define FLIGHT_LARGEST_BUFFER (16384 * MIB)

/** Changed only under control, and only while it is stopped. */
struct flight {
    _Atomic(struct ring *) ring; // NULL before the first start. It is never unmapped.
    _Atomic uint32_t epoch;      // counts the starts
    _Atomic bool is_started;
    pid_t pid; // a child that no fork handler has run in must not save over its parent's file
    uint32_t max_depth;
    uint64_t period_ns;
    uint64_t start_ns, start_unix_ns;
    _Atomic uint64_t stop_ns;     // 0 while it is started
    _Atomic uint64_t deadline_ns; // it takes no records after this; 0: none
    char filter[FLIGHT_FILTER_SIZE];
    char output[PATH_MAX];
    char note[FLIGHT_NOTE_SIZE]; // for whoever reads a saved file
};

extern struct flight flight;

/** Keeps other threads, and this one's handlers, from starting or stopping until the scope ends. */
#define FLIGHT_CONTROL_IN_SCOPE()                                                                  \
    BLOCK_SIGNALS_IN_SCOPE();                                                                      \
    __attribute__((cleanup(flight_unlock), unused)) const bool has_control = flight_lock()
bool flight_lock(void);
void flight_unlock(const bool *has_control);

bool flight_decide_on(struct self *self, uint64_t now_ns);

/** Whether the calling thread's records are wanted now. */
static inline bool flight_selects(struct self *self, uint64_t now_ns)
{
    return (self->recorded_epoch == flight.epoch && !flight.filter[0] && !flight.deadline_ns) ||
           flight_decide_on(self, now_ns);
}

/** For the stacks of markers, wherever they go. */
uint32_t flight_max_depth(void);

/** Whether saving or pausing can be tied to this signal. */
bool flight_can_use_signal(int number);

/** Pauses if it is recording, and resumes if it is paused. */
void flight_toggle(void);

/** Saves to the `output` option, if there is one. Nobody learns of a failure. */
void flight_save_output(void);

void flight_after_fork(void);
