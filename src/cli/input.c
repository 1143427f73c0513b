// Choosing, loading and filtering recordings.
#include "cli/input.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/boot_id.h"
#include "base/text.h"
#include "cli/input_files.h"
#include "cli/output_file.h"
#include "cli/report/views.h"
#include "cli/status.h"
#include "profile/frames.h"
#include "profile/merge.h"
#include "profile/reader.h"
#include "symbols/symbols.h"

void input_deinit(struct input *input)
{
    filter_deinit(&input->filter);
    vec_deinit(&input->runs.starts_unix_ns);
}

struct cairn_error *input_take_state(void *context, const char *value)
{
    struct input *input = context;
    if (!strcmp(value, "running"))
        input->filter.state = FILTER_RUNNING;
    else if (!strcmp(value, "waiting"))
        input->filter.state = FILTER_WAITING;
    else
        return error_create("there is no state '%s': use running or waiting", value);
    return NULL;
}

struct cairn_error *input_take_from(void *context, const char *value)
{
    struct input *input = context;
    return moment_parse("--from", value, &input->from);
}

struct cairn_error *input_take_to(void *context, const char *value)
{
    struct input *input = context;
    struct cairn_error *err = moment_parse("--to", value, &input->to);
    if (!err && input->to.kind == MOMENT_RELATIVE && !input->to.ns)
        return error_create("--to must be later than the start");
    return err;
}

struct cairn_error *input_take_operands(struct input *input, struct cli_operands operands)
{
    struct time_range range = moments_range(&input->from, &input->to, (struct time_range){ 0 });
    if (input->from.kind == input->to.kind && range.to_ns <= range.from_ns)
        return error_create("--to must be later than --from");
    input->path = operands.count ? operands.words[0] : CLI_DEFAULT_FILE;
    input->more_paths = operands.words + 1;
    input->more_count = MAX(operands.count - 1, 0);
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

static void warn_about_no_samples(const struct profile *profile, const struct filter *filter)
{
    bool has_patterns = filter->processes.count || filter->containers.count ||
                        filter->threads.count || filter->functions.count || filter->tags.count;
    if (filter->state == FILTER_WAITING && profile->meta.mode != PROFILE_MODE_WALL)
        cli_warn("the recording has only running time; to see waits, record with --mode wall");
    else if (has_patterns && (!filter->from_ns || filter->from_ns < profile->meta.duration_ns))
        cli_warn("no sample passes the filters; to match part of a name, write '*part*'");
    else
        cli_warn("no sample passes the filters; the recording is %.2f s long",
                 (double)profile->meta.duration_ns / NS_PER_S);
}

static void describe_patterns(char **text, const char *option, const struct patterns *patterns)
{
    VEC_FOR_EACH (pattern, patterns)
        text_join(text, " ", "%s '%s'", option, *pattern);
}

/** A time of day gets the date and the zone that it was taken to mean. */
static void describe_moment(char **text, const char *option, const struct moment *moment,
                            uint64_t unix_ns)
{
    char clock[MOMENT_TEXT_SIZE];
    if (moment_is_by_clock(moment))
        text_join(text, " ", "%s %s", option, moment_format_exactly(unix_ns, clock));
    else if (moment->kind)
        text_join(text, " ", "%s %.12gs", option, (double)moment->ns / NS_PER_S);
}

/** So that whoever gets an export does not take it for the whole recording. */
static void describe_filter(const struct input *input, struct time_range range,
                            struct profile *profile)
{
    const struct filter *filter = &input->filter;
    SCOPED_FREE char *text = NULL;
    describe_moment(&text, "--from", &input->from, range.from_ns);
    describe_moment(&text, "--to", &input->to, range.to_ns);
    describe_patterns(&text, "--container", &filter->containers);
    describe_patterns(&text, "--process", &filter->processes);
    describe_patterns(&text, "--thread", &filter->threads);
    describe_patterns(&text, "--function", &filter->functions);
    describe_patterns(&text, "--tag", &filter->tags);
    if (filter->state)
        text_join(&text, " ", "--state %s",
                  filter->state == FILTER_RUNNING ? "running" : "waiting");
    profile->meta.filter = profile_intern_string(profile, text ?: "");
    profile->meta.from_ns = filter->from_ns;
    profile->meta.to_ns = filter->to_ns;
}

static void apply_filter(const struct filter *filter, struct profile *profile)
{
    bool had_samples = profile->samples.count;
    filter_apply(filter, profile);
    if (had_samples && !profile->samples.count)
        warn_about_no_samples(profile, filter);
}

void input_filter_functions(const struct input *input, struct profile *profile)
{
    apply_filter(&(struct filter){ .functions = input->filter.functions }, profile);
}

static struct cairn_error *list_files(const struct input *input, struct input_files *list)
{
    struct cairn_error *err = input_files_add(list, input->path);
    for (int i = 0; !err && i < input->more_count; i++)
        err = input_files_add(list, input->more_paths[i]);
    if (input->more_count)
        input_files_drop_repeats(list);
    return err;
}

struct cairn_error *input_check_output(const struct input *input, const char *output)
{
    SCOPED_DEINIT(input_files) struct input_files list = { 0 };
    error_destroy(list_files(input, &list)); // input_load() will say so.
    bool is_stdout = !strcmp(output, "-");
    VEC_FOR_EACH (file, &list.files) {
        SCOPED_FD int fd =
            strcmp(file->path, "-") ? open(file->path, O_PATH | O_CLOEXEC) : dup(STDIN_FILENO);
        if (path_is_open_as(is_stdout ? "/dev/stdout" : output, fd))
            return error_create("%s is the recording itself: choose another output",
                                is_stdout ? "standard output" : output);
    }
    return NULL;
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
    return !fstat(fd, &status) && S_ISREG(status.st_mode) && cli_is_own_user(status.st_uid) &&
           boot_id_is_current(profile_string(profile, profile->meta.boot_id));
}

static struct cairn_error *read_file(struct input_file *file)
{
    SCOPED_FD int fd = -1;
    struct cairn_error *err = input_open(file->path, &fd);
    if (err)
        return err;
    struct profile_damage damage;
    err = profile_read(fd, &damage, &file->profile);
    if (err)
        return error_wrap(err, "cannot read %s", input_name(file->path));
    warn_about_damage(input_name(file->path), &damage);
    file->is_own = is_own(file->profile, fd);
    const struct profile_meta *meta = &file->profile->meta;
    file->span =
        (struct time_range){ meta->start_unix_ns, meta->start_unix_ns + meta->duration_ns + 1 };
    return NULL;
}

/** One bad file does not spoil a folder, and an agent may have removed one since it was listed. */
static struct cairn_error *read_or_skip(struct input_file *file)
{
    SCOPED(error) struct cairn_error *err = file->profile ? NULL : read_file(file);
    if (!err || !file->is_from_folder || error_errno(err) == EACCES)
        return TAKE(err);
    if (error_errno(err) != ENOENT)
        cli_warn("%s; leaving it out", error_message(err));
    return NULL;
}

/** The recorder adds symbols last, so a recording that was cut off has none. Nor has libcairn's. */
static struct profile *take_resolved(struct input *input, struct input_file *file)
{
    if (!profile_is_resolved(file->profile))
        symbols_resolve(file->profile, NULL);
    input->is_own &= file->is_own;
    return TAKE(file->profile);
}

/** Whether @p part can be taken for one more run of the command that @p merged has run. */
static bool is_next_run(const struct profile *merged, const struct profile *part)
{
    return !merged ||
           (part->meta.start_unix_ns >= merged->meta.start_unix_ns + merged->meta.duration_ns &&
            !strcmp(profile_string(part, part->meta.command),
                    profile_string(merged, merged->meta.command)));
}

static struct cairn_error *merge_files(struct input *input, struct input_files *list,
                                       struct time_range range, struct profile **out)
{
    SCOPED_DEINIT(merger) struct merger merger = { 0 };
    bool are_runs = !input->from.kind && !input->to.kind;
    VEC_FOR_EACH (file, &list->files) {
        if (file->span.to_ns <= range.from_ns || file->span.from_ns >= range.to_ns)
            continue;
        struct cairn_error *err = read_or_skip(file);
        if (err)
            return err;
        if (!file->profile)
            continue;
        SCOPED(profile) struct profile *part = take_resolved(input, file);
        are_runs = are_runs && part->meta.start_unix_ns && is_next_run(merger.profile, part);
        vec_push(&input->runs.starts_unix_ns, part->meta.start_unix_ns);
        if ((err = merger_add(&merger, part)))
            return error_wrap(err, "cannot add %s", input_name(file->path));
    }
    if (!are_runs)
        vec_deinit(&input->runs.starts_unix_ns);
    *out = merger_finish(&merger);
    return NULL;
}

static struct cairn_error *refuse_range(struct time_range range, struct time_range recorded)
{
    char first[MOMENT_TEXT_SIZE], last[MOMENT_TEXT_SIZE];
    if (range.to_ns <= range.from_ns)
        return error_create("--to must be later than --from");
    if (!recorded.to_ns || (range.from_ns <= recorded.from_ns && range.to_ns >= recorded.to_ns))
        return error_create("none of the recordings can be read");
    return error_create(
        "nothing was recorded at that time; the recordings begin at %s and end at %s",
        moment_format(recorded.from_ns, first), moment_format(recorded.to_ns, last));
}

static bool is_by_clock(const struct input *input)
{
    return moment_is_by_clock(&input->from) || moment_is_by_clock(&input->to);
}

/** Reads the files whose names do not tell their time, and orders all. */
static struct cairn_error *find_spans(const struct input *input, struct input_files *list,
                                      struct time_range *recorded)
{
    VEC_FOR_EACH (file, &list->files) {
        bool is_alone = list->files.count == 1 && !file->is_from_folder;
        struct cairn_error *err = file->span.to_ns && !is_alone ? NULL : read_or_skip(file);
        if (err)
            return err;
        if (file->profile && !file->span.from_ns && is_by_clock(input))
            return error_create("%s does not say when it was recorded: give times since its start",
                                input_name(file->path));
    }
    *recorded = input_files_sort(list);
    return NULL;
}

struct cairn_error *input_load(struct input *input, struct profile **out)
{
    SCOPED_ACTIVITY("reading");
    SCOPED_DEINIT(input_files) struct input_files list = { 0 };
    struct time_range recorded = { 0 };
    struct cairn_error *err = list_files(input, &list) ?: find_spans(input, &list, &recorded);
    if (err)
        return err;

    struct time_range range = moments_range(&input->from, &input->to, recorded);
    SCOPED(profile) struct profile *profile = NULL;
    input->is_own = true;
    if (list.files.count == 1 && list.files.items->profile && !is_by_clock(input))
        profile = take_resolved(input, list.files.items);
    else if (range.from_ns < range.to_ns && (err = merge_files(input, &list, range, &profile)))
        return err;
    if (!profile)
        return refuse_range(range, recorded);

    uint64_t start_ns = profile->meta.start_unix_ns;
    input->filter.from_ns = range.from_ns - MIN(range.from_ns, start_ns);
    input->filter.to_ns = input->to.kind ? MAX(range.to_ns - MIN(range.to_ns, start_ns), 1) : 0;
    input->has_samples = profile->samples.count;
    struct filter filter = input->filter;
    if (input->defers_functions)
        filter.functions = (struct patterns){ 0 };
    apply_filter(&filter, profile);
    describe_filter(input, range, profile);
    *out = TAKE(profile);
    return NULL;
}

enum source_policy input_source_policy(const struct input *input)
{
    if (input->allows_sources)
        return SOURCES_ALL;
    return input->is_own && !input->forbids_sources ? SOURCES_SAFE : SOURCES_NONE;
}

void input_explain_sources(const struct input *input, const char *what)
{
    if (input_source_policy(input) == SOURCES_NONE && !input->forbids_sources)
        cli_say("not %s, as the recording is from another user or boot; if you trust it, add "
                "--sources",
                what);
}

void input_check_samples(const struct input *input, const struct profile *profile)
{
    if (!input->has_samples && !profile->markers.count && !profile->readings.count)
        cli_warn("%s has no samples: %s", input_name(input->path), view_why_empty(profile));
}

void input_check_script_view(const struct profile *profile)
{
    SCOPED_DEINIT(stack_weights) struct stack_weights weights = stack_weights_of(profile);
    if (weights.sum && !stack_weights_reach(&weights, profile, SCRIPT_VIEW_FLAGS))
        cli_warn("no sample has a script frame: those come from interpreters that Cairn knows, "
                 "and from libcairn's labels; leave out --script to see the native code");
}
