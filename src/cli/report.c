// cairn report: shows a recording in the terminal, or as JSON.
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/report/views.h"

enum { DEFAULT_LIMIT = 30 };
#define DEFAULT_MIN_PERCENT 0.5

static const char help[] =
    "usage: cairn report [FILE] [OPTIONS]\n"
    "\n"
    "Shows the hottest functions of a recording. FILE is " CLI_DEFAULT_FILE " by default.\n"
    "\n"
    "Options:\n"
    "      --tree              Show the call tree\n"
    "      --invert            Show the tree from the hottest functions up to their callers\n"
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
    "  cairn report --json | jq .stacks\n";

struct report_options {
    struct input input;
    bool wants_help, wants_tree, wants_inverted, wants_trust, wants_json;
    size_t limit; // 0: the default
    double min_percent;
};

static void report_options_deinit(struct report_options *options)
{
    input_deinit(&options->input);
}

static struct cairn_error *parse_limit(const char *text, size_t *out)
{
    uint64_t limit;
    struct cairn_error *err = cli_parse_number("--limit", text, 0, UINT32_MAX, &limit);
    if (!err)
        *out = limit ? limit : SIZE_MAX;
    return err;
}

static struct cairn_error *parse_options(int argc, char **argv, struct report_options *options)
{
    enum { TREE = INPUT_OPTION_END, INVERT, TRUST, JSON, MIN_PERCENT };
    static const struct option table[] = {
        { "tree", no_argument, NULL, TREE },
        { "invert", no_argument, NULL, INVERT },
        { "trust", no_argument, NULL, TRUST },
        { "json", no_argument, NULL, JSON },
        { "limit", required_argument, NULL, 'n' },
        { "min-percent", required_argument, NULL, MIN_PERCENT },
        { "help", no_argument, NULL, 'h' },
        INPUT_OPTIONS,
        { 0 },
    };

    struct cairn_error *err = NULL;
    for (int option; !err && (option = cli_next_option(argc, argv, ":n:h", table, &err)) != -1;) {
        switch (option) {
        case '?':
            break;
        case TREE:
            options->wants_tree = true;
            break;
        case INVERT:
            options->wants_tree = options->wants_inverted = true;
            break;
        case TRUST:
            options->wants_trust = true;
            break;
        case JSON:
            options->wants_json = true;
            break;
        case 'n':
            err = parse_limit(optarg, &options->limit);
            break;
        case MIN_PERCENT:
            err = cli_parse_percent("--min-percent", optarg, &options->min_percent);
            break;
        case 'h':
            options->wants_help = true;
            return NULL;
        default:
            err = input_take_option(&options->input, option, optarg);
        }
    }
    return err ? err : input_take_operands(&options->input, argc - optind, argv + optind);
}

/** Leaves the tree of @p report as the options want it shown. */
static void shape_tree(struct report *report, const struct report_options *options)
{
    double share = report->quality.samples * options->min_percent / 100;
    uint64_t least_total = share;
    least_total += least_total < share;
    if (options->wants_inverted) {
        struct call_tree inverted = call_tree_inverted(&report->tree, least_total);
        call_tree_deinit(&report->tree);
        report->tree = inverted;
    }
    call_tree_link(&report->tree, least_total);
}

PRINTF_LIKE(2) static void print_hint(struct terminal *terminal, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    SCOPED_FREE char *hint = alloc_vformat(format, args);
    va_end(args);
    terminal_print_wrapped(terminal, STYLE_DIM, hint);
    terminal_end_line(terminal);
}

static void print_text(const struct report *report, const struct report_options *options)
{
    struct terminal terminal = terminal_for(stdout);
    size_t limit = options->limit ? options->limit : DEFAULT_LIMIT;
    view_heading(&terminal, report);
    if (!options->wants_trust)
        view_quality(&terminal, report);
    view_notes(&terminal, report);

    if (report->quality.samples && options->wants_tree) {
        terminal_end_line(&terminal);
        view_tree(&terminal, report, &report->tree, options->wants_inverted,
                  options->min_percent == 0);
        if (options->min_percent > 0)
            print_hint(&terminal, "Calls under %g%% are left out; --min-percent 0 shows all.",
                       options->min_percent);
    } else if (report->quality.samples && !options->wants_trust) {
        terminal_end_line(&terminal);
        size_t left_out = view_functions(&terminal, report, limit);
        if (left_out)
            print_hint(&terminal, "%zu more; --limit 0 shows all.", left_out);
    }
    if (options->wants_trust) {
        terminal_end_line(&terminal);
        view_trust(&terminal, report, limit);
    }
}

int report_main(int argc, char **argv)
{
    SCOPED_DEINIT(report_options)
    struct report_options options = { .min_percent = DEFAULT_MIN_PERCENT };
    struct cairn_error *err = parse_options(argc, argv, &options);
    if (err)
        return cli_usage_error(argv[0], err);
    if (options.wants_help)
        return cli_print(help);

    SCOPED(profile) struct profile *profile = NULL;
    err = input_load(&options.input, &profile);
    if (err)
        return cli_fail(err);

    SCOPED_DEINIT(report) struct report report = report_of(profile);
    if (options.wants_tree)
        shape_tree(&report, &options);
    if (options.wants_json)
        view_json(stdout, &report, options.wants_tree ? &report.tree : NULL,
                  options.limit ? options.limit : SIZE_MAX);
    else
        print_text(&report, &options);
    return cli_finish_output();
}
