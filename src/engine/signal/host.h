// The recorder's end of a session. The signal engine gets its samples through one, and every engine
// the markers and counters of programs that use libcairn.
#pragma once

#include "engine/signal/messages.h"

struct host {
    struct session *session;        // NULL until it is open
    int socket_fd;                  // readable when a target has asked for attention
    char value[SESSION_VALUE_SIZE]; // of SESSION_VARIABLE
    char *entry;                    // after host_offer(): that variable with its value
    VEC(char *) environment;

    struct queue queue;
    struct messages messages;
    VEC(uint8_t) buffer;
    uint64_t busy_since_ns;
    uint64_t reported_losses;
};

/** Leaves @p host for host_deinit(), on failure too. */
struct cairn_error *host_init(struct host *host, const struct engine_options *options);

/**
 * For an engine that can do without: opens a session if it can, for programs that use libcairn.
 * They wake @p epoll_fd.
 */
void host_offer(struct host *host, const struct engine_options *options, int epoll_fd);

/** After host_offer(): our own environment, and in it the way to the session if there is one. */
char **host_environment(struct host *host);

/** Accepts all zeros too. */
void host_deinit(struct host *host);

/** Marks all that targets have sent so far, for host_drain(). */
uint64_t host_position(const struct host *host);

/** Delivers what was sent before @p position, up to a message that is not finished yet. */
void host_drain(struct host *host, uint64_t position, const struct event_sink *sink);

/** Tells the targets to stop, and delivers the rest. */
void host_stop(struct host *host, const struct event_sink *sink);
