// The input of the subcommands that show a recording: the files, and the options that filter them.
#pragma once

#include "cli/cli.h"
#include "cli/moment.h"
#include "profile/filter.h"
#include "profile/source_file.h"

struct input {
    const char *path; // a file or a folder
    char **more_paths;
    int more_count;
    struct moment from, to;
    struct filter filter; // gets its times from input_load()

    /** Set by input_load(): all files belong to this user (or to sudo's), and were recorded in this
     * boot. */
    bool is_own;
    bool has_samples; // set by input_load(): there were some before the filters
};

/** A subcommand numbers its own long options from INPUT_OPTION_END. */
enum {
    OPTION_PROCESS = 256,
    OPTION_CONTAINER,
    OPTION_THREAD,
    OPTION_FUNCTION,
    OPTION_TAG,
    OPTION_STATE,
    OPTION_FROM,
    OPTION_TO,
    INPUT_OPTION_END
};

// clang-format off
#define INPUT_OPTIONS                                         \
    { "process", required_argument, NULL, OPTION_PROCESS },   \
    { "container", required_argument, NULL, OPTION_CONTAINER }, \
    { "thread", required_argument, NULL, OPTION_THREAD },     \
    { "function", required_argument, NULL, OPTION_FUNCTION }, \
    { "tag", required_argument, NULL, OPTION_TAG },           \
    { "state", required_argument, NULL, OPTION_STATE },       \
    { "from", required_argument, NULL, OPTION_FROM },         \
    { "to", required_argument, NULL, OPTION_TO }
// clang-format on

#define INPUT_FILES_HELP "Several files, or a folder of them such as the agent's, are merged.\n"

#define INPUT_HELP                                                                                 \
    "Filters (NAME is exact, or a pattern such as 'worker-*'; repeat one to allow several):\n"     \
    "      --process PID|NAME  Keep the samples of this process\n"                                 \
    "      --container ID      Keep the samples of this container, in the agent's recordings\n"    \
    "      --thread TID|NAME   Keep the samples of this thread\n"                                  \
    "      --function NAME     Keep the samples that have this function in their stack\n"          \
    "      --tag NAME          Keep the samples that have this user tag\n"                         \
    "      --state running|waiting\n"                                                              \
    "                          Keep one kind of time, of a recording with --mode wall\n"           \
    "      --from TIME         Keep what follows this time since the start: 2, 1.5s, 300ms;\n"     \
    "                          or by the clock: 03:12, 03:12:30, 2026-12-25T03:12\n"               \
    "      --to TIME           Keep what precedes it\n"

void input_deinit(struct input *input);

/** Takes one of INPUT_OPTIONS, and ignores any other option. */
MUST_USE struct cairn_error *input_take_option(struct input *input, int option, const char *value);

/** Takes the words that follow the options: files and folders. */
MUST_USE struct cairn_error *input_take_operands(struct input *input, int count, char **words);

/**
 * Loads, merges and filters the recordings, from standard input if the path is "-", and warns about
 * what it lacks. Every location of the result is resolved.
 */
MUST_USE struct cairn_error *input_load(struct input *input, struct profile **out);

/** What remains of @p wanted for a loaded recording. Another's may name any of our files. */
enum source_policy input_source_policy(const struct input *input, enum source_policy wanted);

/** Fails if writing to @p output, which is "-" for standard output, would destroy the input. */
MUST_USE struct cairn_error *input_check_output(const struct input *input, const char *output);

/** What to call @p path in a message. */
const char *input_name(const char *path);

/** Opens @p path, or standard input for "-". The caller closes the result. */
MUST_USE struct cairn_error *input_open(const char *path, int *fd);

/** Warns if the recording is empty, and says what would fill it. */
void input_check_samples(const struct input *input, const struct profile *profile);

/** Warns if the script view of @p profile is empty, and says what would fill it. */
void input_check_script_view(const struct profile *profile);
