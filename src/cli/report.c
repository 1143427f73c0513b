// cairn report: shows a recording in the terminal, or as JSON.
#include "base/text.h"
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
    "      --no-sources        Show no source\n"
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

struct request {
    struct input input;
    bool wants_json;
    struct view_options view;
};

static void request_deinit(struct request *request)
{
    input_deinit(&request->input);
    vec_deinit(&request->view.lines);
}

static struct cairn_error *parse_options(int argc, char **argv, struct request *request)
{
    struct view_options *view = &request->view;
    const struct cli_option options[] = {
        { "--tree", .flag = &view->wants_tree },
        { "--invert", .flag = &view->wants_inverted },
        { "--script", .flag = &view->is_script_view },
        { "--lines", .patterns = &view->lines },
        { "--markers", .flag = &view->wants_markers },
        { "--by-tag", .flag = &view->wants_tags },
        { "--trust", .flag = &view->wants_trust },
        { "--json", .flag = &request->wants_json },
        { "--limit", 'n', .limit = &view->limit },
        { "--min-percent", .percent = &view->min_percent },
        { NULL, 'i', .refusal = "there is no option -i: use cairn report FILE" }, // perf's
        INPUT_SOURCE_OPTIONS(&request->input),
        INPUT_FILTER_OPTIONS(&request->input),
        { 0 },
    };
    struct cli_operands operands;
    struct cairn_error *err = cli_parse_options(argc, argv, help, options, &operands);
    view->wants_tree |= view->wants_inverted;
    return err ?: input_take_operands(&request->input, operands);
}

/** A report serves nobody else, but it is passed around, and another's recording may name a key. */
static enum source_policy source_policy_of(const struct input *input)
{
    if (input->forbids_sources)
        return SOURCES_NONE;
    return input->is_own || input->allows_sources ? SOURCES_ALL : SOURCES_CODE;
}

/** Suggests a function whose name ends in @p wanted, as a method's does after its class. */
static struct cairn_error *refuse_lines(const struct profile *profile,
                                        const struct line_weights *lines, const char *wanted,
                                        bool is_script_view)
{
    const char *similar = NULL;
    uint64_t most = 0;
    VEC_FOR_EACH (line, &lines->rows) {
        const char *name = shown_function(profile, line->function).name;
        if (line->total > most && text_ends_with(name, wanted)) {
            similar = name;
            most = line->total;
        }
    }
    SCOPED_FREE char *advice = similar ? alloc_format("did you mean '%s'?", similar)
                                       : alloc_string("to match part of a name, write '*part*'");
    return error_create("no sample has a function '%s'%s; %s", wanted,
                        is_script_view ? " in the script view" : "", advice);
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
        return refuse_lines(profile, &lines, view->lines.items[0], view->is_script_view);
    view->is_script_view = !has_native;
    return NULL;
}

int report_main(int argc, char **argv)
{
    SCOPED_DEINIT(request) struct request request = { .view.min_percent = DEFAULT_MIN_PERCENT };
    struct cairn_error *err = parse_options(argc, argv, &request);
    if (err)
        return cli_usage_error(argv[0], err);

    SCOPED(profile) struct profile *profile = NULL;
    err = input_load(&request.input, &profile);
    if (err)
        return cli_fail(err);

    request.view.sources = source_policy_of(&request.input);
    input_check_samples(&request.input, profile);
    if (request.view.is_script_view)
        input_check_script_view(profile);
    err = request.view.lines.count ? prepare_lines(profile, &request.view) : NULL;
    if (err)
        return cli_fail(err);

    SCOPED_DEINIT(report) struct report report = report_of(profile, &request.view);
    if (request.wants_json)
        view_json(stdout, &report);
    else
        view_text(stdout, &report);
    return cli_finish_output();
}
