// The report for people: which views it has, and in what order.
#include <inttypes.h>

#include "cli/report/views.h"

enum { DEFAULT_LIMIT = 30, BRIEF_LIMIT = 10 };

static void print_functions(struct terminal *terminal, const struct report *report, size_t limit)
{
    terminal_end_line(terminal);
    size_t left_out = view_functions(terminal, report, limit);
    if (left_out)
        terminal_print_hint(terminal, "%zu more; --limit 0 shows all.", left_out);
}

static void print_tree(struct terminal *terminal, const struct report *report)
{
    terminal_end_line(terminal);
    view_tree(terminal, report);
    if (report->options->min_percent > 0)
        terminal_print_hint(terminal, "Calls under %g%% are left out; --min-percent 0 shows all.",
                            report->options->min_percent);
}

static void print_lines(struct terminal *terminal, const struct report *report)
{
    VEC_FOR_EACH (row, &report->functions.rows) {
        if (!report_wants_lines(report, row->function))
            continue;
        terminal_end_line(terminal);
        view_lines(terminal, report, row);
    }
}

/** Whether no other view takes the place of the table of functions. */
static bool wants_functions(const struct view_options *options)
{
    return !options->wants_tree && !options->lines.count && !options->wants_trust &&
           !options->wants_markers;
}

/** What the samples ran. */
static void print_code(struct terminal *terminal, const struct report *report, size_t limit)
{
    if (!report->functions.rows.count)
        return;
    const struct view_options *options = report->options;
    if (options->wants_tree)
        print_tree(terminal, report);
    else if (wants_functions(options))
        print_functions(terminal, report, limit);
    if (report->outside_script && (options->wants_tree || wants_functions(options)))
        terminal_print_hint(terminal, "%.1f%% of the samples have no frame in the script view.",
                            percent_of(report->outside_script, report->quality.samples));
    print_lines(terminal, report);
}

static void print_tags(struct terminal *terminal, const struct report *report)
{
    size_t count = MIN(report->tallies.tags.count, report->options->limit ?: DEFAULT_LIMIT);
    for (size_t i = 0; i < count; i++) {
        const struct tag_tally *tally = &report->tallies.tags.items[i];
        terminal_end_line(terminal);
        terminal_print(terminal, STYLE_BOLD, "%s%s", tally->tag ? "Tag " : "No tag",
                       profile_string(report->profile, tally->tag));
        terminal_print(terminal, STYLE_PLAIN, ": %" PRIu64 " sample%s, %.1f%%", tally->weight,
                       tally->weight == 1 ? "" : "s",
                       percent_of(tally->weight, report->quality.samples));
        terminal_end_line(terminal);

        SCOPED_DEINIT(tag_report) struct tag_report tagged;
        tag_report_init(&tagged, report, tally->tag);
        print_code(terminal, &tagged.report, report->options->limit ?: BRIEF_LIMIT);
    }
    if (count < report->tallies.tags.count)
        terminal_print_hint(terminal, "%zu more tags; --limit 0 shows all.",
                            report->tallies.tags.count - count);
}

static void print_markers(struct terminal *terminal, const struct report *report, size_t limit)
{
    size_t left_out = 0;
    if (report->tallies.markers.count) {
        terminal_end_line(terminal);
        left_out += view_markers(terminal, report, limit);
    }
    if (report->tallies.counters.count) {
        terminal_end_line(terminal);
        left_out += view_counters(terminal, report, limit);
    }
    if (left_out)
        terminal_print_hint(terminal, "%zu more; --markers shows all.", left_out);
}

/** Points to the views that this recording has something for. */
static void suggest_views(struct terminal *terminal, const struct report *report)
{
    if (!report->options->is_script_view &&
        stack_weights_reach(&report->weights, report->profile, FUNCTION_SCRIPT))
        terminal_print_hint(terminal, "--script shows the program in its own language.");
    if (!report->options->wants_tags && report->tallies.tags.count > 1)
        terminal_print_hint(terminal, "--by-tag shows the samples of each tag apart.");
}

void view_text(FILE *out, const struct report *report)
{
    const struct view_options *options = report->options;
    struct terminal terminal = terminal_for(out);
    size_t limit = options->limit ?: DEFAULT_LIMIT;
    view_heading(&terminal, report);
    if (!options->wants_trust)
        view_quality(&terminal, report);
    view_notes(&terminal, report);

    if (options->wants_tags && !report->tallies.tags.count)
        terminal_print_hint(&terminal, "No sample has a tag. A program sets them with libcairn.");
    if (options->wants_tags && report->tallies.tags.count)
        print_tags(&terminal, report);
    else
        print_code(&terminal, report, limit);
    if (options->wants_tree || wants_functions(options))
        view_waiting_hint(&terminal, report);
    if (wants_functions(options))
        suggest_views(&terminal, report);

    if (options->wants_markers && !report->tallies.markers.count)
        terminal_print_hint(&terminal, "There are no markers. A program adds them with libcairn.");
    if (options->wants_markers || wants_functions(options))
        print_markers(&terminal, report, options->wants_markers ? SIZE_MAX : BRIEF_LIMIT);
    if (options->wants_trust) {
        terminal_end_line(&terminal);
        view_trust(&terminal, report, limit);
    }
}
