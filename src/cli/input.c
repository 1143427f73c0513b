// Choosing, loading and filtering a recording.
#include "cli/input.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/boot_id.h"
#include "cli/output_file.h"
#include "cli/status.h"
#include "profile/frames.h"
#include "profile/reader.h"
#include "symbols/symbols.h"

void input_deinit(struct input *input)
{
    filter_deinit(&input->filter);
}

struct cairn_error *input_take_option(struct input *input, int option, const char *value)
{
    struct filter *filter = &input->filter;
    struct cairn_error *err = NULL;
    switch (option) {
    case OPTION_PROCESS:
        vec_push(&filter->processes, value);
        break;
    case OPTION_THREAD:
        vec_push(&filter->threads, value);
        break;
    case OPTION_FUNCTION:
        vec_push(&filter->functions, value);
        break;
    case OPTION_TAG:
        vec_push(&filter->tags, value);
        break;
    case OPTION_STATE:
        filter->state = strcmp(value, "running") ? FILTER_WAITING : FILTER_RUNNING;
        if (filter->state == FILTER_WAITING && strcmp(value, "waiting"))
            err = error_create("there is no state '%s': use running or waiting", value);
        break;
    case OPTION_FROM:
        err = cli_parse_duration("--from", value, &filter->from_ns);
        break;
    case OPTION_TO:
        err = cli_parse_duration("--to", value, &filter->to_ns);
        if (!err && !filter->to_ns)
            err = error_create("--to must be later than the start");
        break;
    default:
        break;
    }
    return err;
}

struct cairn_error *input_take_operands(struct input *input, int count, char **words)
{
    if (count > 1)
        return error_create("one recording is enough, but '%s' follows '%s'", words[1], words[0]);
    if (input->filter.to_ns && input->filter.to_ns <= input->filter.from_ns)
        return error_create("--to must be later than --from");
    input->path = count ? words[0] : CLI_DEFAULT_FILE;
    return NULL;
}

static void warn_about_damage(const char *name, const struct profile_damage *damage)
{
    if (damage->is_damaged)
        cli_warn("%s is damaged: showing the parts that are intact", name);
    if (damage->is_cut_off)
        cli_warn("%s is cut off, or still being recorded: its end is missing", name);
    if (damage->has_trailing_data)
        cli_warn("%s goes on after the end of the recording: ignoring the rest", name);
}

static bool is_resolved(const struct profile *profile)
{
    VEC_FOR_EACH (location, &profile->locations)
        if (!location->call_count)
            return false;
    return true;
}

static void warn_about_no_samples(const struct profile *profile, const struct filter *filter)
{
    bool has_patterns = filter->processes.count || filter->threads.count ||
                        filter->functions.count || filter->tags.count;
    if (filter->state == FILTER_WAITING && profile->meta.mode != PROFILE_MODE_WALL)
        cli_warn("the recording has only running time; to see waits, record with --mode wall");
    else if (has_patterns && (!filter->from_ns || filter->from_ns < profile->meta.duration_ns))
        cli_warn("no sample passes the filters; to match part of a name, write '*part*'");
    else
        cli_warn("no sample passes the filters; the recording is %.2f s long",
                 (double)profile->meta.duration_ns / NS_PER_S);
}

static void prepare(struct profile *profile, const struct filter *filter)
{
    // The recorder adds symbols last, so a recording that was cut off has none. Nor has one that
    // libcairn saved.
    if (!is_resolved(profile))
        symbols_resolve(profile, NULL);

    bool had_samples = profile->samples.count;
    filter_apply(filter, profile);
    if (had_samples && !profile->samples.count)
        warn_about_no_samples(profile, filter);
}

struct cairn_error *input_check_output(const struct input *input, const char *output)
{
    const char *path = input->path;
    SCOPED_FD int fd = strcmp(path, "-") ? open(path, O_PATH | O_CLOEXEC) : dup(STDIN_FILENO);
    bool is_stdout = !strcmp(output, "-");
    if (!path_is_open_as(is_stdout ? "/dev/stdout" : output, fd))
        return NULL;
    return error_create("%s is the recording itself: choose another output",
                        is_stdout ? "standard output" : output);
}

const char *input_name(const char *path)
{
    return strcmp(path, "-") ? path : "standard input";
}

struct cairn_error *input_open(const char *path, int *fd)
{
    bool is_stdin = !strcmp(path, "-");
    if (is_stdin && isatty(STDIN_FILENO))
        return error_create("standard input is a terminal, not a file");
    int opened = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (opened < 0 && errno == ENOENT && !strcmp(path, CLI_DEFAULT_FILE))
        return error_create("there is no " CLI_DEFAULT_FILE " here: name a recording, or make one "
                            "with `cairn record -- COMMAND`");
    if (opened < 0)
        return error_from_errno("cannot open %s", input_name(path));
    *fd = opened;
    return NULL;
}

static bool is_own(const struct profile *profile, int fd)
{
    struct stat status;
    const struct passwd *user = cli_sudo_user();
    return !fstat(fd, &status) && S_ISREG(status.st_mode) &&
           (status.st_uid == geteuid() || (user && status.st_uid == user->pw_uid)) &&
           boot_id_is_current(profile_string(profile, profile->meta.boot_id));
}

struct cairn_error *input_load(struct input *input, struct profile **out)
{
    SCOPED_FD int fd = -1;
    struct cairn_error *err = input_open(input->path, &fd);
    if (err)
        return err;

    SCOPED_ACTIVITY("reading");
    struct profile_damage damage;
    err = profile_read(fd, &damage, out);
    if (err)
        return error_wrap(err, "cannot read %s", input_name(input->path));
    warn_about_damage(input_name(input->path), &damage);
    input->is_own = is_own(*out, fd);
    prepare(*out, &input->filter);
    return NULL;
}

enum source_policy input_source_policy(const struct input *input, enum source_policy wanted)
{
    return wanted == SOURCES_SAFE && !input->is_own ? SOURCES_NONE : wanted;
}

void input_check_script_view(const struct profile *profile)
{
    SCOPED_DEINIT(stack_weights) struct stack_weights weights = stack_weights_of(profile);
    if (weights.sum && !stack_weights_reach(&weights, profile, SCRIPT_VIEW_FLAGS))
        cli_warn("no sample has a script frame: those come from interpreters that Cairn knows, "
                 "and from libcairn's labels; leave out --script to see the native code");
}
