// What all subcommands share: messages, exit statuses, and whom they run for.
#pragma once

#include <pwd.h>
#include <stdbool.h>

#include "base/error.h"

#define CLI_DEFAULT_FILE "profile.cairn"

enum { EXIT_USAGE = 2 };

/** Prints "cairn: " and a message as one line on standard error, whatever bytes it holds. */
PRINTF_LIKE(1) void cli_say(const char *format, ...);

/** Like cli_say(), marked as a warning. */
PRINTF_LIKE(1) void cli_warn(const char *format, ...);

/** Prints and frees @p err. Returns EXIT_FAILURE. */
int cli_fail(struct cairn_error *err);

/** Prints and frees @p err, and points to the help of @p command or NULL. Returns EXIT_USAGE. */
int cli_usage_error(const char *command, struct cairn_error *err);

/** The user on whose behalf we run as root, or NULL. */
const struct passwd *cli_sudo_user(void);

/** Whether @p uid is ours, or that of cli_sudo_user(). */
bool cli_is_own_user(uid_t uid);

/** Prints @p text on standard output. Returns the exit status. */
int cli_print(const char *text);

/** Flushes standard output, and reports if any of it was not written. Returns the exit status. */
int cli_finish_output(void);

/** Raises the limit on open files, for a command that keeps every module's file open. */
void cli_allow_many_files(void);
