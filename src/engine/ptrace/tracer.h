// The process that does the tracing. Were it the recorder, stopping that could leave a target
// stopped. This one is in a session of its own, never waits for the recorder, and leaves with it.
#pragma once

#include "engine/ptrace/link.h"

/** Runs in a fresh fork. @p mark is as in struct births. */
_Noreturn void tracer_run(struct link *link, const struct engine_options *options,
                          const char *mark);
