// One run of an engine and a recorder, on a command or on running processes.
//
//     session_init(), session_prepare(), session_create_recorder(), session_start()
//     while (!session_is_over(session))
//         session_poll(session, -1);
//     session_finish(), session_await_command(), session_deinit()
#pragma once

#include <limits.h>

#include "cli/session/dart_flag.h"
#include "cli/session/request.h"
#include "cli/session/watch.h"
#include "record/recorder.h"

/** As env(1) has it, to be told from the statuses of commands. */
enum { SESSION_EXIT_FAILURE = 125 };

/** It points into itself, and cannot be moved. All zeros is fit for session_deinit(). */
struct session {
    const struct session_request *request;
    char *title; // names the targets
    struct engine *engine;
    struct recorder *recorder;

    struct engine_options options;
    struct engine_scope scope;
    char program[PATH_MAX];
    struct dart_flag dart_flag;
    struct launch launch;
    struct watch watch;
    uint64_t end_ns, interval_ms;
    uint64_t alarm_ns; // The caller may set it, for a poll that is to wait no longer.
    int failure_status;
};

/** Finds the command, or checks the processes. Borrows @p request. */
MUST_USE struct cairn_error *session_init(struct session *session,
                                          const struct session_request *request);
void session_deinit(struct session *session);

/** Chooses the engine, forks the command without running it, and takes over our signals. */
MUST_USE struct cairn_error *session_prepare(struct session *session);

/** Fills in the engine's options and the command in @p options. */
MUST_USE struct cairn_error *session_create_recorder(struct session *session,
                                                     struct recorder_options options);

/** Lets the command run, or attaches. */
MUST_USE struct cairn_error *session_start(struct session *session);

/** Whether the time is up, or a signal has asked us to stop. */
bool session_is_stopped(const struct session *session);

/** Whether it is stopped, or the targets have ended. */
bool session_is_over(struct session *session);

/** Waits briefly, or until @p fd is readable unless it is -1, and then polls the recorder. */
MUST_USE struct cairn_error *session_poll(struct session *session, int fd);

/** Stops the engine and completes the recording. */
MUST_USE struct cairn_error *session_finish(struct session *session);

/**
 * Returns the command's status, or 0 if there is none. The command is never killed on our behalf:
 * another interruption leaves it to itself.
 */
int session_await_command(struct session *session);

/** Prints and frees an error of the steps up to session_start(). Returns the exit status. */
int session_fail(const struct session *session, struct cairn_error *err);
