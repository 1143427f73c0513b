// What joins the recorder and its tracer: orders go one way through a socket, and events the other
// through a queue in shared memory. The tracer is a fork of the recorder, and is trusted.
#pragma once

#include "base/vec.h"
#include "buffer/queue.h"
#include "engine/engine.h"

enum order_type {
    ORDER_FOLLOW,   // `pid` is about to run the command
    ORDER_ATTACH,   // to the scope in the options
    ORDER_TEACH,    // `configs` are those of the process `pid` that began at `start_ns`
    ORDER_CATCH_UP, // report all processes, execs and mappings up to now
    ORDER_SNAPSHOT, // take one sample of the thread `pid`, or of all for 0
    ORDER_STOP,
};

struct order {
    enum order_type type;
    pid_t pid;
    bool may_wake; // for ORDER_SNAPSHOT
    uint64_t start_ns;
    struct runtime_configs configs;
};

struct link_shared {
    _Atomic uint64_t orders_done;
    _Atomic int problem;       // an errno, of the last ORDER_FOLLOW or ORDER_ATTACH
    _Atomic pid_t problem_pid; // and its process
    _Atomic uint64_t lost_weight;
};

struct link {
    // The tracer sends a byte to wake the recorder. A hang-up tells each that the other is gone.
    int fd;
    struct link_shared *shared;
    struct queue queue;
    VEC(uint8_t) bytes; // for the recorder, a message; for the tracer, those that found no room
    bool wants_wake;
};

/** Makes both ends but for the tracer's descriptor, which the tracer puts in place of `fd`. */
MUST_USE struct cairn_error *link_init(struct link *link, uint32_t max_depth, int *tracer_fd);
void link_deinit(struct link *link);

// For the recorder.

/** Delivers the events that are in the queue now. */
void link_drain(struct link *link, const struct event_sink *sink);

// For the tracer, which never waits for the recorder.

/** Sends an event that has no stack. It is kept until there is room. */
void link_send(struct link *link, const struct event *event);

/** Sends an event with a sample. False if there is no room, and it was dropped. */
bool link_send_sample(struct link *link, const struct event *event);

/** Sends what was kept, and wakes the recorder if it should hurry. Returns whether all is sent. */
bool link_flush(struct link *link);
