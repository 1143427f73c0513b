// Starts a command in two steps, so that an engine is ready before its first instruction.
#pragma once

#include <signal.h>

#include "engine/engine.h"

struct launch {
    pid_t pid;     // 0: there is no child, or no longer
    int gate_fd;   // -1 once the child is released
    int status_fd; // open while `pid` is set; see engine.fork_command()
    int status;    // when it has ended: as a shell would report it
};

/**
 * Forks a child that waits, and then runs @p path with everything as this process has it now:
 * call this before changing signals or limits. @p engine may be NULL.
 */
struct cairn_error *launch_prepare(struct launch *launch, const char *path, char **argv,
                                   char **environment, struct engine *engine);

/** Lets the child run the command. The error of a failed exec carries its errno. */
struct cairn_error *launch_release(struct launch *launch);

/** Collects the child if it has ended, and returns whether it has. Does not wait. */
bool launch_has_ended(struct launch *launch);

/** Dismisses a child that was never released. Accepts all zeros too. */
void launch_deinit(struct launch *launch);
