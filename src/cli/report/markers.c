// The tables of markers and of counters.
#include <inttypes.h>

#include "cli/report/views.h"

enum { COUNT_WIDTH = 8, VALUE_WIDTH = 12 };

/** Prints the heading of the counts, of @p columns, and of the names. */
static void print_headings(struct terminal *terminal, const char *const *columns, size_t count,
                           int width, const char *name)
{
    terminal_print(terminal, STYLE_BOLD, "%*s", COUNT_WIDTH, "Count");
    for (size_t i = 0; i < count; i++)
        terminal_print(terminal, STYLE_BOLD, " %*s", width, columns[i]);
    terminal_print(terminal, STYLE_BOLD, "  %s", name);
    terminal_end_line(terminal);
}

static void end_row(struct terminal *terminal, const char *name, const char *remark)
{
    terminal_print(terminal, STYLE_PLAIN, "  ");
    terminal_print_cut(terminal, STYLE_PLAIN, name, terminal->width);
    terminal_print_cut(terminal, STYLE_DIM, remark, terminal->width);
    terminal_end_line(terminal);
}

size_t view_markers(struct terminal *terminal, const struct report *report, size_t limit)
{
    static const char *const columns[] = { "Total", "p50", "p90", "p99", "Max" };
    print_headings(terminal, columns, ARRAY_SIZE(columns), TERMINAL_DURATION_WIDTH, "Marker");

    size_t count = MIN(report->tallies.markers.count, limit);
    for (size_t i = 0; i < count; i++) {
        const struct marker_tally *row = &report->tallies.markers.items[i];
        uint64_t durations[] = { row->total_ns, row->p50_ns, row->p90_ns, row->p99_ns,
                                 row->max_ns };
        terminal_print(terminal, STYLE_PLAIN, "%*" PRIu64, COUNT_WIDTH, row->count);
        for (size_t j = 0; j < ARRAY_SIZE(durations); j++) {
            if (row->intervals)
                terminal_print_duration(terminal, durations[j]);
            else
                terminal_print(terminal, STYLE_DIM, " %*s", TERMINAL_DURATION_WIDTH, "-");
        }
        SCOPED_FREE char *remark = alloc_format(" (%" PRIu64 " unmatched)", row->unmatched);
        end_row(terminal, profile_string(report->profile, row->name), row->unmatched ? remark : "");
    }
    return report->tallies.markers.count - count;
}

size_t view_counters(struct terminal *terminal, const struct report *report, size_t limit)
{
    static const char *const columns[] = { "Min", "Max", "Last" };
    print_headings(terminal, columns, ARRAY_SIZE(columns), VALUE_WIDTH, "Counter");

    const struct profile *profile = report->profile;
    size_t count = MIN(report->tallies.counters.count, limit);
    for (size_t i = 0; i < count; i++) {
        const struct counter_tally *row = &report->tallies.counters.items[i];
        int64_t values[] = { row->min, row->max, row->last };
        terminal_print(terminal, STYLE_PLAIN, "%*" PRIu64, COUNT_WIDTH, row->count);
        for (size_t j = 0; j < ARRAY_SIZE(values); j++)
            terminal_print(terminal, STYLE_PLAIN, " %*" PRId64, VALUE_WIDTH, values[j]);

        const struct profile_counter *counter = &profile->counters.items[row->counter];
        SCOPED_FREE char *pid =
            alloc_format("  pid %u", profile->processes.items[counter->process].pid);
        SCOPED_FREE char *remark = alloc_format("%s%s%s", counter->unit ? "  " : "",
                                                profile_string(profile, counter->unit),
                                                profile->processes.count > 1 ? pid : "");
        end_row(terminal, profile_string(profile, counter->name), remark);
    }
    return report->tallies.counters.count - count;
}
