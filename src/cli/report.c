// cairn report: shows a recording in the terminal, or as JSON.
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/report/views.h"

#define DEFAULT_MIN_PERCENT 0.5

static const char help[] =
    "usage: cairn report [FILE...] [OPTIONS]\n"
    "\n"
    "Shows the hottest functions of a recording. FILE is " CLI_DEFAULT_FILE
    " by default.\n" INPUT_FILES_HELP "\n"
    "Options:\n"
    "      --tree              Show the call tree\n"
    "      --invert            Show the tree from the hottest functions up to their callers\n"
    "      --script            Show only script frames, built-ins and the labels marked for it\n"
    "      --lines FUNCTION    Show the samples of each line of a function, with its source\n"
    "      --sources           Show any file as that source, even if the recording is not yours\n"
    "      --markers           Show all markers, with their durations, and all counters\n"
    "      --by-tag            Show the samples of each user tag apart\n"
    "      --trust             Show how frames were found, and where stacks are incomplete\n"
    "      --json              Write everything as JSON\n"
    "  -n, --limit N           List at most N functions (30; all with --json); 0 lists all\n"
    "      --min-percent P     Leave calls under P percent out of a tree (0.5); 0 shows all\n"
    "  -h, --help              Show this help\n"
    "\n" INPUT_HELP "\n"
    "Examples:\n"
    "  cairn report\n"
    "  cairn report --tree --thread 'worker-*' --from 2s --to 5s\n"
    "  cairn report --invert --function malloc server.cairn\n"
    "  cairn report --lines 'Report#run'\n"
    "  cairn report --json | jq .stacks\n";

struct report_options {
    struct input input;
    bool wants_help, wants_json;
    struct view_options view;
};

static void report_options_deinit(struct report_options *options)
{
    input_deinit(&options->input);
    vec_deinit(&options->view.lines);
}

static struct cairn_error *parse_options(int argc, char **argv, struct report_options *options)
{
    enum {
        TREE = INPUT_OPTION_END,
        INVERT,
        SCRIPT,
        LINES,
        SOURCES,
        MARKERS,
        BY_TAG,
        TRUST,
        JSON,
        MIN_PERCENT
    };
    static const struct option table[] = {
        { "tree", no_argument, NULL, TREE },
        { "invert", no_argument, NULL, INVERT },
        { "script", no_argument, NULL, SCRIPT },
        { "lines", required_argument, NULL, LINES },
        { "sources", no_argument, NULL, SOURCES },
        { "markers", no_argument, NULL, MARKERS },
        { "by-tag", no_argument, NULL, BY_TAG },
        { "trust", no_argument, NULL, TRUST },
        { "json", no_argument, NULL, JSON },
        { "limit", required_argument, NULL, 'n' },
        { "min-percent", required_argument, NULL, MIN_PERCENT },
        { "help", no_argument, NULL, 'h' },
        INPUT_OPTIONS,
        { 0 },
    };

    struct cairn_error *err = NULL;
    for (int option; !err && (option = cli_next_option(argc, argv, ":n:hi", table, &err)) != -1;) {
        switch (option) {
        case '?':
            break;
        case TREE:
            options->view.wants_tree = true;
            break;
        case INVERT:
            options->view.wants_tree = options->view.wants_inverted = true;
            break;
        case SCRIPT:
            options->view.is_script_view = true;
            break;
        case LINES:
            vec_push(&options->view.lines, optarg);
            break;
        case SOURCES:
            options->view.sources = SOURCES_ALL;
            break;
        case MARKERS:
            options->view.wants_markers = true;
            break;
        case BY_TAG:
            options->view.wants_tags = true;
            break;
        case TRUST:
            options->view.wants_trust = true;
            break;
        case JSON:
            options->wants_json = true;
            break;
        case 'n':
            err = cli_parse_limit(optarg, &options->view.limit);
            break;
        case MIN_PERCENT:
            err = cli_parse_percent("--min-percent", optarg, &options->view.min_percent);
            break;
        case 'i': // perf's
            return error_create("there is no option -i: use cairn report FILE");
        case 'h':
            options->wants_help = true;
            return NULL;
        default:
            err = input_take_option(&options->input, option, optarg);
        }
    }
    return err ? err : input_take_operands(&options->input, argc - optind, argv + optind);
}

/**
 * Checks that --lines names a function. For script functions it turns the script view on, as their
 * self time would otherwise lie in the interpreter.
 */
static struct cairn_error *prepare_lines(const struct profile *profile, struct view_options *view)
{
    SCOPED_DEINIT(stack_weights) struct stack_weights weights = stack_weights_of(profile);
    SCOPED_DEINIT(line_weights)
    struct line_weights lines = line_weights_of(profile, &weights, view->is_script_view);
    bool has_script = false, has_native = false;
    VEC_FOR_EACH (line, &lines.rows) {
        struct shown_function function = shown_function(profile, line->function);
        if (!patterns_match(&view->lines, function.name))
            continue;
        if (function.flags & SCRIPT_VIEW_FLAGS)
            has_script = true;
        else
            has_native = true;
    }
    if (!has_script && !has_native)
        return error_create(
            "no sample has a function '%s'%s; to match part of a name, write '*part*'",
            view->lines.items[0], view->is_script_view ? " in the script view" : "");
    view->is_script_view = !has_native;
    return NULL;
}

int report_main(int argc, char **argv)
{
    SCOPED_DEINIT(report_options)
    struct report_options options = { .view = { .sources = SOURCES_CODE,
                                                .min_percent = DEFAULT_MIN_PERCENT } };
    struct cairn_error *err = parse_options(argc, argv, &options);
    if (err)
        return cli_usage_error(argv[0], err);
    if (options.wants_help)
        return cli_print(help);

    SCOPED(profile) struct profile *profile = NULL;
    err = input_load(&options.input, &profile);
    if (err)
        return cli_fail(err);

    if (options.input.is_own) // Another's may name a key, and reports are passed around.
        options.view.sources = SOURCES_ALL;
    input_check_samples(&options.input, profile);
    if (options.view.is_script_view)
        input_check_script_view(profile);
    err = options.view.lines.count ? prepare_lines(profile, &options.view) : NULL;
    if (err)
        return cli_fail(err);

    SCOPED_DEINIT(report) struct report report = report_of(profile, &options.view);
    if (options.wants_json)
        view_json(stdout, &report);
    else
        view_text(stdout, &report);
    return cli_finish_output();
}
