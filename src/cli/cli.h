// What all subcommands share: messages, exit statuses and the parsing of options.
#pragma once

#include <getopt.h>
#include <pwd.h>
#include <stdint.h>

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

/**
 * getopt_long(), which says nothing itself: for a wrong option it returns '?' and sets @p err.
 *
 * @param letters As for getopt(), beginning with ":", or with "+:" to stop at the first operand.
 */
int cli_next_option(int argc, char **argv, const char *letters, const struct option *options,
                    struct cairn_error **err);

// These parse all of @p text, the value of @p option, whose name is for the message.

/** A whole number from @p least to @p most, in decimal digits. */
MUST_USE struct cairn_error *cli_parse_number(const char *option, const char *text, uint64_t least,
                                              uint64_t most, uint64_t *out);

/** The value of --limit, where 0 stands for SIZE_MAX. */
MUST_USE struct cairn_error *cli_parse_limit(const char *text, size_t *out);

/** Seconds, such as "1.5", or a number with a unit: us, ms, s, m or h. Zero is accepted. */
MUST_USE struct cairn_error *cli_parse_duration(const char *option, const char *text,
                                                uint64_t *out_ns);

/** A number from 0 to 100, with or without "%". */
MUST_USE struct cairn_error *cli_parse_percent(const char *option, const char *text, double *out);

/** A number of bytes above 0, or of K, M, G or T, each 1,024 times the last: "64M", "1.5GiB". */
MUST_USE struct cairn_error *cli_parse_size(const char *option, const char *text, uint64_t *out);
