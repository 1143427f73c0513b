// The views that take a few lines each.
#include <inttypes.h>

#include "cli/report/views.h"

enum { SUMMARY_FUNCTIONS = 5, NOTABLE_PERCENT = 5 };

/** The words that follow the number of samples. */
static char *describe_time(const struct report *report)
{
    const struct profile_meta *meta = &report->profile->meta;
    if (meta->event)
        return alloc_format(" of %s", profile_counted(report->profile));
    double period_s = (double)meta->period_ns / NS_PER_S;
    uint64_t waiting = report->weights.sum_waiting, running = report->weights.sum - waiting;
    if (meta->mode != PROFILE_MODE_WALL)
        return alloc_format(", %.2f s of CPU time", (double)running * period_s);
    return alloc_format(", %.2f s running and %.2f s waiting", (double)running * period_s,
                        (double)waiting * period_s);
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
    SCOPED_FREE char *time = describe_time(report);
    terminal_print_line(terminal, STYLE_PLAIN, "%" PRIu64 " sample%s%s%s; recorded for %.2f s%s%s",
                        samples, samples == 1 ? "" : "s", time, where,
                        (double)meta->duration_ns / NS_PER_S, meta->engine ? " with engine " : "",
                        profile_string(profile, meta->engine));
    if (meta->filter)
        terminal_print_line(terminal, STYLE_PLAIN, "Filtered by %s",
                            profile_string(profile, meta->filter));
}

const char *view_why_empty(const struct profile *profile)
{
    if (profile->losses.count)
        return "all were lost";
    if (profile->meta.mode == PROFILE_MODE_WALL)
        return "it ended within one period; record for longer, or at a higher --rate";
    return "a program that runs for under one period has none, and one that only waits needs "
           "--mode wall";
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

void view_waiting_hint(struct terminal *terminal, const struct report *report)
{
    if (waiting_width(report))
        terminal_print_hint(terminal, "Waits is the part of Total off the processor; --state "
                                      "running or waiting shows one kind.");
}

static void print_hottest(struct terminal *terminal, const struct report *report)
{
    size_t hot = 0;
    VEC_FOR_EACH (row, &report->functions.rows)
        hot += row->self > 0;
    terminal_end_line(terminal);
    view_functions(terminal, report, MIN(hot, SUMMARY_FUNCTIONS));
}

const char *view_summary(FILE *out, const struct profile *profile)
{
    SCOPED_DEINIT(stack_weights) struct stack_weights weights = stack_weights_of(profile);
    bool has_script = stack_weights_reach(&weights, profile, FUNCTION_SCRIPT);
    struct view_options options = { .is_script_view = has_script };
    SCOPED_DEINIT(report) struct report report = report_of(profile, &options);
    double outside_percent = percent_of(report.outside_script, report.quality.samples);
    bool is_mostly_native = has_script && outside_percent > 50;

    struct terminal terminal = terminal_for(out);
    print_heading(&terminal, &report, "");
    if (is_mostly_native) {
        struct view_options all_frames = { 0 };
        SCOPED_DEINIT(report) struct report native = report_of(profile, &all_frames);
        print_hottest(&terminal, &native);
        terminal_print_hint(&terminal, "These are all frames.");
    }
    if (report.quality.samples) {
        print_hottest(&terminal, &report);
        view_waiting_hint(&terminal, &report);
        if (has_script)
            terminal_print_hint(&terminal,
                                "This is the script view, as in `cairn report --script`.");
        if (has_script && outside_percent >= NOTABLE_PERCENT)
            terminal_print_hint(&terminal, "%.1f%% of the samples have no frame in it.",
                                outside_percent);
        terminal_end_line(&terminal);
    } else {
        terminal_print_hint(&terminal, "No samples: %s.", view_why_empty(profile));
    }
    view_quality(&terminal, &report);
    view_notes(&terminal, &report);
    if (!report.quality.samples)
        return NULL;
    return has_script && !is_mostly_native ? "--tree --script" : "--tree";
}
