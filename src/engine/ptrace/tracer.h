// The process that does the tracing. Were it the recorder, stopping that could leave a target
// stopped. This one takes no signal, never waits for the recorder, and leaves with it.
#pragma once

#include "engine/ptrace/link.h"

/** The command, if the tracer has forked it: Yama may let only an ancestor trace. */
struct tracer_child {
    pid_t pid;     // 0: there is none
    int status_fd; // see engine.fork_command()
};

/** Runs in a fresh fork. @p mark is as in struct births. */
_Noreturn void tracer_run(struct link *link, const struct engine_options *options, const char *mark,
                          struct tracer_child child);
