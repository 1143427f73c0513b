// The views of stack quality.
#include <inttypes.h>

#include "base/text.h"
#include "cli/report/views.h"

#define NOTABLE_GUESSED_PERCENT 0.5

enum { FUNCTIONS_PER_GROUP = 5 };

static const char *const status_words[STACK_STATUS_COUNT] = {
    [STACK_COMPLETE] = "complete",
    [STACK_TRUNCATED] = "truncated",
    [STACK_BROKEN] = "broken",
    [STACK_KERNEL_ONLY] = "kernel only",
};

/** Rounding must not make a part look like nothing, or like everything. */
static double honest_percent(uint64_t part, uint64_t whole)
{
    double percent = percent_of(part, whole);
    return part && part < whole ? MAX(0.1, MIN(percent, 99.9)) : percent;
}

static double lost_percent(const struct quality *quality)
{
    return honest_percent(quality->lost, quality->samples + quality->lost);
}

static void print_stacks_in_brief(struct terminal *terminal, const struct quality *quality)
{
    SCOPED_FREE char *line = NULL;
    for (enum stack_status status = 0; status < STACK_STATUS_COUNT; status++)
        if (status == STACK_COMPLETE || quality->stacks[status])
            text_join(&line, ", ", "%.1f%% %s",
                      honest_percent(quality->stacks[status], quality->samples),
                      status_words[status]);
    uint64_t frames = trust_total(&quality->trust);
    uint64_t guessed =
        quality->trust.frames[TRUST_FP] + quality->trust.frames[TRUST_SCAN] - quality->vouched;
    bool has_notable_guesses = percent_of(guessed, frames) >= NOTABLE_GUESSED_PERCENT;
    if (has_notable_guesses)
        text_join(&line, "; ", "%.1f%% of the frames were guessed",
                  honest_percent(guessed, frames));
    if (has_notable_guesses || quality->stacks[STACK_TRUNCATED] || quality->stacks[STACK_BROKEN])
        text_join(&line, "; ", "`cairn report --trust` says why");
    terminal_print(terminal, STYLE_PLAIN, "Stacks: ");
    terminal_print_line(terminal, STYLE_PLAIN, "%s", line);
}

void view_quality(struct terminal *terminal, const struct report *report)
{
    const struct quality *quality = &report->quality;
    if (quality->samples)
        print_stacks_in_brief(terminal, quality);
    if (quality->lost) {
        terminal_print(terminal, STYLE_ALERT, "Lost: %" PRIu64 " samples (%.1f%%)", quality->lost,
                       lost_percent(quality));
        terminal_end_line(terminal);
    }
}

static void print_share(struct terminal *terminal, const struct report *report, const char *label,
                        uint64_t count, double percent)
{
    terminal_print(terminal, count ? STYLE_PLAIN : STYLE_DIM, "  %-12s %*" PRIu64 "  %5.1f%%",
                   label, count_width(report), count, percent);
    terminal_end_line(terminal);
}

static void print_advice(struct terminal *terminal, const char *label, const char *text)
{
    terminal_print(terminal, STYLE_DIM, "  %-6s ", label);
    terminal_print_wrapped(terminal, STYLE_PLAIN, text);
    terminal_end_line(terminal);
}

static void print_group_title(struct terminal *terminal, const struct report *report,
                              const struct fault *fault)
{
    const struct quality *quality = &report->quality;
    bool is_guess = fault_is_guess(fault);
    uint64_t whole = is_guess ? trust_total(&quality->trust) : quality->samples;
    const char *guess_word = fault->guess == TRUST_FP ? "guessed (FP)" : "guessed (SCAN)";
    bool has_module = fault->module != PROFILE_NONE;
    terminal_print_line(
        terminal, STYLE_BOLD, "%" PRIu64 " %s%s (%.1f%%) %s%s%s", fault->group_weight,
        is_guess ? "frame" : "stack", fault->group_weight == 1 ? "" : "s",
        honest_percent(fault->group_weight, whole),
        is_guess ? guess_word : status_words[walk_end_status(fault->end)], has_module ? " in " : "",
        has_module ? profile_module_name(report->profile, fault->module) : "");
}

static void print_group(struct terminal *terminal, const struct report *report,
                        const struct fault *faults, size_t count)
{
    terminal_end_line(terminal);
    print_group_title(terminal, report, faults);
    int width = snprintf(NULL, 0, "%" PRIu64, faults[0].weight);
    for (size_t i = 0; i < MIN(count, FUNCTIONS_PER_GROUP); i++) {
        terminal_print(terminal, STYLE_DIM, "  %-6s ", i ? "" : "Where");
        terminal_print(terminal, STYLE_PLAIN, "%*" PRIu64 "  ", width, faults[i].weight);
        terminal_print_name(terminal, STYLE_PLAIN,
                            shown_function(report->profile, faults[i].function).name,
                            terminal->width);
        terminal_end_line(terminal);
    }
    if (count > FUNCTIONS_PER_GROUP) {
        terminal_print(terminal, STYLE_DIM, "  %-6s and %zu more", "", count - FUNCTIONS_PER_GROUP);
        terminal_end_line(terminal);
    }
    print_advice(terminal, "Why", fault_reason(faults));
    print_advice(terminal, "Mend", fault_remedy(report->profile, faults));
}

static void print_faults(struct terminal *terminal, const struct report *report, size_t limit)
{
    const struct fault *faults = report->quality.faults.items;
    size_t count = report->quality.faults.count, groups = 0;
    for (size_t first = 0, end; first < count; first = end) {
        end = quality_group_end(&report->quality, first);
        if (groups++ < limit)
            print_group(terminal, report, &faults[first], end - first);
    }
    if (groups > limit) {
        terminal_end_line(terminal);
        terminal_print_hint(terminal, "%zu more; --limit 0 shows all.", groups - limit);
    }
}

void view_trust(struct terminal *terminal, const struct report *report, size_t limit)
{
    const struct quality *quality = &report->quality;
    char line[TRUST_LINE_SIZE];
    terminal_print(terminal, STYLE_BOLD, "Frames");
    terminal_end_line(terminal);
    terminal_print(terminal, STYLE_PLAIN, "  ");
    terminal_print_wrapped(terminal, STYLE_PLAIN, trust_format(&quality->trust, line));
    terminal_end_line(terminal);

    terminal_end_line(terminal);
    terminal_print(terminal, STYLE_BOLD, "Stacks");
    terminal_end_line(terminal);
    for (enum stack_status status = 0; status < STACK_STATUS_COUNT; status++)
        print_share(terminal, report, status_words[status], quality->stacks[status],
                    honest_percent(quality->stacks[status], quality->samples));
    print_share(terminal, report, "lost samples", quality->lost, lost_percent(quality));
    if (quality->lost)
        print_advice(terminal, "Mend", "to lose fewer, record at a lower --rate");

    print_faults(terminal, report, limit);
}
