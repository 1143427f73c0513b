// The figures of a report, and the views that take a few lines each.
#include <inttypes.h>

#include "cli/report/views.h"

enum { SUMMARY_FUNCTIONS = 5 };

struct report report_of(const struct profile *profile)
{
    struct report report = { .profile = profile, .weights = stack_weights_of(profile) };
    report.quality = quality_of(profile, &report.weights);
    report.tree = call_tree_of(profile, &report.weights,
                               (struct call_tree_options){ .fold_recursion = true });
    report.functions = function_weights_of(profile, &report.tree);
    report.thread_weights = alloc_zeroed(profile->threads.count, sizeof(uint64_t));
    VEC_FOR_EACH (sample, &profile->samples)
        report.thread_weights[sample->thread] += sample->weight;
    return report;
}

void report_deinit(struct report *report)
{
    stack_weights_deinit(&report->weights);
    quality_deinit(&report->quality);
    call_tree_deinit(&report->tree);
    function_weights_deinit(&report->functions);
    free(report->thread_weights);
}

double percent_of(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * part / whole : 0;
}

int count_width(const struct report *report)
{
    int digits = snprintf(NULL, 0, "%" PRIu64, report->quality.samples);
    return MAX(digits, (int)strlen("Total"));
}

/** @p where follows the amount of time. */
static void print_heading(struct terminal *terminal, const struct report *report, const char *where)
{
    const struct profile *profile = report->profile;
    const struct profile_meta *meta = &profile->meta;
    if (meta->command) {
        terminal_print_cut(terminal, STYLE_BOLD, profile_string(profile, meta->command),
                           terminal->width);
        terminal_end_line(terminal);
    }

    uint64_t samples = report->quality.samples;
    SCOPED_FREE char *line =
        alloc_format("%" PRIu64 " sample%s, %.2f s of CPU time%s; recorded for %.2f s%s%s", samples,
                     samples == 1 ? "" : "s", (double)samples * meta->period_ns / NS_PER_S, where,
                     (double)meta->duration_ns / NS_PER_S, meta->engine ? " with engine " : "",
                     profile_string(profile, meta->engine));
    terminal_print_wrapped(terminal, STYLE_PLAIN, line);
    terminal_end_line(terminal);
}

void view_heading(struct terminal *terminal, const struct report *report)
{
    size_t threads = 0;
    for (size_t i = 0; i < report->profile->threads.count; i++)
        threads += report->thread_weights[i] > 0;
    SCOPED_FREE char *where = alloc_format(" in %zu thread%s", threads, threads == 1 ? "" : "s");
    print_heading(terminal, report, where);
}

void view_notes(struct terminal *terminal, const struct report *report)
{
    VEC_FOR_EACH (note, &report->profile->notes) {
        terminal_print(terminal, STYLE_ALERT, "Note: ");
        terminal_print_wrapped(terminal, STYLE_PLAIN, profile_string(report->profile, *note));
        terminal_end_line(terminal);
    }
}

void view_summary(FILE *out, const struct profile *profile)
{
    SCOPED_DEINIT(report) struct report report = report_of(profile);
    struct terminal terminal = terminal_for(out);
    print_heading(&terminal, &report, "");
    if (report.quality.samples) {
        size_t hot = 0;
        VEC_FOR_EACH (row, &report.functions.rows)
            hot += row->self > 0;
        terminal_end_line(&terminal);
        view_functions(&terminal, &report, MIN(hot, SUMMARY_FUNCTIONS));
        terminal_end_line(&terminal);
    }
    view_quality(&terminal, &report);
    view_notes(&terminal, &report);
}
