// Wall mode on the signal engine. A signal would cut a wait short, so targets sample only their
// running time, and the recorder looks at their waits from outside.
#pragma once

#include "engine/signal/host.h"

struct wall;

/** Borrows @p host. @p wake_fd is owned by the result, and serves as engine.wake_fd. */
MUST_USE struct cairn_error *wall_create(struct host *host, struct wall **out, int *wake_fd);
void wall_destroy(struct wall *wall);
DEFINE_SCOPED(wall)

/** Call this before @p pid execs the program. */
void wall_follow(struct wall *wall, pid_t pid);

void wall_teach_runtimes(struct wall *wall, uint32_t pid, const struct runtime_configs *configs);

/** Drains the host too. */
void wall_drain(struct wall *wall, const struct event_sink *sink);

/** Delivers all waiting time up to now. The host is left to be stopped. */
void wall_stop(struct wall *wall, const struct event_sink *sink);
