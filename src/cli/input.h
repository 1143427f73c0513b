// The input of the subcommands that show a recording: the files, and the options that filter them.
#pragma once

#include "cli/cli.h"
#include "cli/moment.h"
#include "cli/options.h"
#include "profile/filter.h"
#include "profile/measure.h"
#include "profile/source_file.h"

struct input {
    const char *path; // a file or a folder
    char **more_paths;
    int more_count;
    struct moment from, to;
    struct filter filter; // gets its times from input_load()
    bool allows_sources, forbids_sources;
    bool defers_functions; // input_load() leaves --function to input_filter_functions()

    // Set by input_load().
    bool is_own;      // all files belong to this user or to sudo's, and were recorded in this boot
    bool has_samples; // there were some before the filters
    struct runs runs; // none, unless the files are whole, of one command, and follow each other
};

// Rows for a table of options.
// clang-format off
#define INPUT_FILTER_OPTIONS(input)                                                                \
    { "--process", .patterns = &(input)->filter.processes },                                       \
    { "--container", .patterns = &(input)->filter.containers },                                    \
    { "--thread", .patterns = &(input)->filter.threads },                                          \
    { "--function", .patterns = &(input)->filter.functions },                                      \
    { "--tag", .patterns = &(input)->filter.tags },                                                \
    { "--state", .take = input_take_state, .context = (input) },                                   \
    { "--from", .take = input_take_from, .context = (input) },                                     \
    { "--to", .take = input_take_to, .context = (input) }

#define INPUT_SOURCE_OPTIONS(input)                                                                \
    { "--sources", .flag = &(input)->allows_sources, .opposite = &(input)->forbids_sources },      \
    { "--no-sources", .flag = &(input)->forbids_sources, .opposite = &(input)->allows_sources }
// clang-format on

struct cairn_error *input_take_state(void *context, const char *value);
struct cairn_error *input_take_from(void *context, const char *value);
struct cairn_error *input_take_to(void *context, const char *value);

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

/** Takes the words that follow the options: files and folders. */
MUST_USE struct cairn_error *input_take_operands(struct input *input, struct cli_operands operands);

/**
 * Loads, merges and filters the recordings, from standard input if the path is "-", and warns about
 * what it lacks. Every location of the result is resolved.
 */
MUST_USE struct cairn_error *input_load(struct input *input, struct profile **out);

void input_filter_functions(const struct input *input, struct profile *profile);

/** Which source files of a loaded recording may be passed on. Another's may name any of ours. */
enum source_policy input_source_policy(const struct input *input);

/** If that allows none only for want of --sources, says so. @p what is as in "serving files". */
void input_explain_sources(const struct input *input, const char *what);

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
