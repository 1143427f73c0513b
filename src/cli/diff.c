// cairn diff: shows what got slower or faster between two recordings.
#include "cli/commands.h"
#include "cli/diff/views.h"
#include "cli/export.h"
#include "cli/input.h"

#define DEFAULT_MIN_PERCENT 0.5

enum { EXIT_SLOWER = 3 };

static const char help[] =
    "usage: cairn diff BEFORE AFTER [OPTIONS]\n"
    "\n"
    "Shows which functions got slower or faster between two recordings. They are matched by\n"
    "name, and a change that noise can explain is marked with ~.\n"
    "\n"
    "BEFORE and AFTER may be folders. With 5 or more runs of one command in each, the noise is\n"
    "measured between the runs, which is the surest way.\n"
    "\n"
    "Options:\n"
    "      --fail-over PERCENT\n"
    "                          Exit with 3 if a function is slower by more than this, in self or\n"
    "                          total time, and beyond noise\n"
    "      --absolute          Count what all functions have in common as a change too: for the\n"
    "                          same work on the same quiet machine\n"
    "      --script            Compare only the frames of the script view\n"
    "      --min-percent P     Take a change of under P percent of all time for noise (0.5)\n"
    "  -o, --output OUT        Also write a differential flame graph to this HTML file\n"
    "      --json              Write JSON instead of the tables\n"
    "  -n, --limit N           List at most N functions in each table; 0 lists all\n"
    "  -h, --help              Show this help\n"
    "\n" INPUT_HELP "\n"
    "Examples:\n"
    "  cairn diff profile.cairn.old profile.cairn\n"
    "  cairn diff main-runs/ branch-runs/ --fail-over 5 -o diff.html\n"
    "  cairn diff before.cairn after.cairn --script --thread 'worker-*'\n";

struct request {
    struct input input; // its filters apply to both
    const char *paths[SIDE_COUNT];
    struct runs runs[SIDE_COUNT];
    struct compare_options options;
    const char *output;
    bool wants_json;
    double threshold_percent; // negative: none
    size_t limit;
};

static void request_deinit(struct request *request)
{
    input_deinit(&request->input);
    for (enum side side = 0; side < SIDE_COUNT; side++)
        vec_deinit(&request->runs[side].starts_unix_ns);
}

static struct cairn_error *take_operands(struct request *request, struct cli_operands operands)
{
    char **words = operands.words;
    if (operands.count != SIDE_COUNT)
        return error_create("name two recordings: the one from before, and the one from after");
    if (!strcmp(words[0], "-") && !strcmp(words[1], "-"))
        return error_create("only one of the recordings can come from standard input");
    if (request->output && export_format_for_path(request->output) != export_format_named("html"))
        return error_create("-o writes a page, so '%s' should end in .html", request->output);
    for (enum side side = 0; side < SIDE_COUNT; side++)
        request->paths[side] = words[side];
    return input_take_operands(&request->input, (struct cli_operands){ words, 1 });
}

static struct cairn_error *parse_options(int argc, char **argv, struct request *request)
{
    const struct cli_option options[] = {
        { "--fail-over", .growth = &request->threshold_percent },
        { "--absolute", .flag = &request->options.is_absolute },
        { "--script", .flag = &request->options.is_script_view },
        { "--min-percent", .percent = &request->options.min_percent },
        { "--output", 'o', .text = &request->output },
        { "--json", .flag = &request->wants_json },
        { "--limit", 'n', .limit = &request->limit },
        INPUT_FILTER_OPTIONS(&request->input),
        { 0 },
    };
    struct cli_operands operands;
    return cli_parse_options(argc, argv, help, options, &operands)
               ?: take_operands(request, operands);
}

static struct cairn_error *load(struct request *request, enum side side, struct profile **out)
{
    request->input.path = request->paths[side];
    struct cairn_error *err =
        request->output ? input_check_output(&request->input, request->output) : NULL;
    err = err ?: input_load(&request->input, out);
    if (err)
        return err;
    request->runs[side] = request->input.runs;
    request->input.runs = (struct runs){ 0 };
    return NULL;
}

static bool has_time(const struct profile *profile)
{
    return profile->samples.count && profile->meta.period_ns;
}

/** A check that has nothing to go by must not pass, so an empty recording is an error. */
static struct cairn_error *check_side(const struct request *request, enum side side,
                                      const struct profile *profile)
{
    const char *name = input_name(request->paths[side]);
    if (!has_time(profile))
        return error_create("%s has no samples to compare: record for longer, or filter less",
                            name);

    SCOPED_DEINIT(stack_weights) struct stack_weights weights = stack_weights_of(profile);
    if (request->options.is_script_view &&
        !stack_weights_reach(&weights, profile, SCRIPT_VIEW_FLAGS))
        return error_create("%s has no script frames to compare: leave out --script", name);
    uint64_t lost = profile_lost_weight(profile);
    if (lost > weights.sum / 100)
        cli_warn("%s has lost %.0f%% of its samples, which may pass for a change", name,
                 100.0 * lost / (lost + weights.sum));
    return NULL;
}

static struct cairn_error *check_alike(const struct profile *before, const struct profile *after)
{
    if (strcmp(profile_counted(before), profile_counted(after)))
        return error_create("one recording has samples of %s and the other of %s: import both with "
                            "the same --event",
                            profile_counted(before), profile_counted(after));
    if (before->meta.mode != after->meta.mode)
        return error_create("one recording has CPU time and the other wall time: record both with "
                            "the same --mode");
    const char *engines[] = { profile_string(before, before->meta.engine),
                              profile_string(after, after->meta.engine) };
    if (strcmp(engines[0], engines[1]))
        cli_warn("the recordings are from different engines (%s, %s): frames that only one of them "
                 "sees will pass for changes",
                 engines[0], engines[1]);
    return NULL;
}

static bool has_note(const struct profile *profile, const char *text)
{
    VEC_FOR_EACH (note, &profile->notes)
        if (!strcmp(profile_string(profile, *note), text))
            return true;
    return false;
}

/** What only one recording lacks, such as a library's names, may pass for a change. */
static void warn_about_notes(const char *path, const struct profile *profile,
                             const struct profile *other)
{
    VEC_FOR_EACH (note, &profile->notes)
        if (!has_note(other, profile_string(profile, *note)))
            cli_warn("only in %s: %s", input_name(path), profile_string(profile, *note));
}

/** Returns the exit status. */
static int check_threshold(const struct diff *diff, double threshold_percent)
{
    VEC_FOR_EACH (row, &diff->changes->rows) {
        for (enum time_kind kind = 0; kind < TIME_KIND_COUNT; kind++) {
            const struct change *change = &row->changes[kind];
            if (change->verdict != VERDICT_SLOWER || change_percent(change) <= threshold_percent)
                continue;
            const char *name = diff_function(diff, row)->name;
            if (change->expected_ns)
                cli_say("%s is %.1f%% slower, which is over --fail-over %g", name,
                        change_percent(change), threshold_percent);
            else
                cli_say("%s is new, which is over any --fail-over", name);
            return EXIT_SLOWER;
        }
    }
    double common_percent = 100 * (diff->changes->factor - 1);
    if (common_percent > threshold_percent)
        cli_warn("all functions take %.1f%% longer, as on a slower machine or in a longer run; "
                 "--fail-over counts that only with --absolute",
                 common_percent);
    return EXIT_SUCCESS;
}

static int show(const struct request *request, const struct comparison *comparison)
{
    for (enum side side = 0; side < SIDE_COUNT; side++)
        warn_about_notes(request->paths[side], comparison->profiles[side],
                         comparison->profiles[!side]);
    SCOPED_DEINIT(changes) struct changes changes = changes_of(comparison);
    struct diff diff = { comparison, &changes, request->paths, request->limit };
    if (request->output) {
        const struct export_format *html = export_format_named("html");
        struct export_options options = {
            .is_compressed = export_path_is_compressed(html, request->output),
            .is_script_view = request->options.is_script_view,
            .comparison = comparison,
        };
        struct cairn_error *err =
            export_to_path(comparison->profiles[SIDE_AFTER], html, &options, request->output);
        if (err)
            return cli_fail(err);
    }
    if (request->wants_json)
        diff_write_json(stdout, &diff);
    else
        diff_write_text(stdout, &diff);
    int status = cli_finish_output();
    if (status || request->threshold_percent < 0)
        return status;
    return check_threshold(&diff, request->threshold_percent);
}

int diff_main(int argc, char **argv)
{
    SCOPED_DEINIT(request)
    struct request request = { .input.defers_functions = true,
                               .options.min_percent = DEFAULT_MIN_PERCENT,
                               .threshold_percent = -1 };
    struct cairn_error *err = parse_options(argc, argv, &request);
    if (err)
        return cli_usage_error(argv[0], err);

    SCOPED(profile) struct profile *before = NULL;
    SCOPED(profile) struct profile *after = NULL;
    err = load(&request, SIDE_BEFORE, &before) ?: load(&request, SIDE_AFTER, &after);
    if (err)
        return cli_fail(err);

    struct comparison comparison = { { before, after }, request.runs, .options = request.options };
    comparison.matching = matching_of(comparison.profiles);
    // Among only the chosen functions, their slowdown would pass for the common factor.
    struct drift drift;
    if (request.input.filter.functions.count && has_time(before) && has_time(after)) {
        drift = comparison_drift(&comparison);
        comparison.drift = &drift;
        input_filter_functions(&request.input, before);
        input_filter_functions(&request.input, after);
    }
    err = check_side(&request, SIDE_BEFORE, before) ?: check_side(&request, SIDE_AFTER, after);
    err = err ?: check_alike(before, after);
    int status = err ? cli_fail(err) : show(&request, &comparison);
    matching_deinit(&comparison.matching);
    return status;
}
