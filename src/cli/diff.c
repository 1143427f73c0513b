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
    "  cairn diff main.cairn branch.cairn --fail-over 5 -o diff.html\n"
    "  cairn diff before.cairn after.cairn --script --thread 'worker-*'\n";

struct request {
    struct input input; // its filters apply to both
    const char *paths[SIDE_COUNT];
    struct compare_options options;
    const char *output;
    bool wants_help, wants_json, has_threshold;
    double threshold_percent;
    size_t limit;
};

static void request_deinit(struct request *request)
{
    input_deinit(&request->input);
}

static struct cairn_error *take_operands(struct request *request, int count, char **words)
{
    if (count != SIDE_COUNT)
        return error_create("name two recordings: the one from before, and the one from after");
    if (!strcmp(words[0], "-") && !strcmp(words[1], "-"))
        return error_create("only one of the recordings can come from standard input");
    if (request->output && export_format_for_path(request->output) != export_format_named("html"))
        return error_create("-o writes a page, so '%s' should end in .html", request->output);
    for (enum side side = 0; side < SIDE_COUNT; side++)
        request->paths[side] = words[side];
    return input_take_operands(&request->input, 1, words);
}

static struct cairn_error *parse_options(int argc, char **argv, struct request *request)
{
    enum { FAIL_OVER = INPUT_OPTION_END, ABSOLUTE, SCRIPT, MIN_PERCENT, JSON };
    static const struct option table[] = {
        { "fail-over", required_argument, NULL, FAIL_OVER },
        { "absolute", no_argument, NULL, ABSOLUTE },
        { "script", no_argument, NULL, SCRIPT },
        { "min-percent", required_argument, NULL, MIN_PERCENT },
        { "output", required_argument, NULL, 'o' },
        { "json", no_argument, NULL, JSON },
        { "limit", required_argument, NULL, 'n' },
        { "help", no_argument, NULL, 'h' },
        INPUT_OPTIONS,
        { 0 },
    };

    struct cairn_error *err = NULL;
    for (int option; !err && (option = cli_next_option(argc, argv, ":o:n:h", table, &err)) != -1;) {
        switch (option) {
        case '?':
            break;
        case FAIL_OVER:
            request->has_threshold = true;
            err = cli_parse_percent("--fail-over", optarg, &request->threshold_percent);
            break;
        case ABSOLUTE:
            request->options.is_absolute = true;
            break;
        case SCRIPT:
            request->options.is_script_view = true;
            break;
        case MIN_PERCENT:
            err = cli_parse_percent("--min-percent", optarg, &request->options.min_percent);
            break;
        case 'o':
            request->output = optarg;
            break;
        case JSON:
            request->wants_json = true;
            break;
        case 'n':
            err = cli_parse_limit(optarg, &request->limit);
            break;
        case 'h':
            request->wants_help = true;
            return NULL;
        default:
            err = input_take_option(&request->input, option, optarg);
        }
    }
    return err ? err : take_operands(request, argc - optind, argv + optind);
}

/**
 * A check that has nothing to go by must not pass, so an empty recording is an error. The caller
 * frees @p out even then.
 */
static struct cairn_error *load(struct request *request, enum side side, struct profile **out)
{
    request->input.path = request->paths[side];
    const char *name = input_name(request->input.path);
    struct cairn_error *err =
        request->output ? input_check_output(&request->input, request->output) : NULL;
    err = err ?: input_load(&request->input, out);
    if (err)
        return err;
    const struct profile *profile = *out;
    if (!profile->samples.count || !profile->meta.period_ns)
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
    return !status && request->has_threshold ? check_threshold(&diff, request->threshold_percent)
                                             : status;
}

int diff_main(int argc, char **argv)
{
    SCOPED_DEINIT(request) struct request request = { .options.min_percent = DEFAULT_MIN_PERCENT };
    struct cairn_error *err = parse_options(argc, argv, &request);
    if (err)
        return cli_usage_error(argv[0], err);
    if (request.wants_help)
        return cli_print(help);

    SCOPED(profile) struct profile *before = NULL;
    SCOPED(profile) struct profile *after = NULL;
    err = load(&request, SIDE_BEFORE, &before) ?: load(&request, SIDE_AFTER, &after);
    err = err ?: check_alike(before, after);
    if (err)
        return cli_fail(err);

    struct comparison comparison = { { before, after }, .options = request.options };
    comparison.matching = matching_of(comparison.profiles);
    int status = show(&request, &comparison);
    matching_deinit(&comparison.matching);
    return status;
}
