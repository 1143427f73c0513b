// A comparison as tables, for people.
#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "cli/diff/views.h"
#include "cli/input.h"
#include "cli/terminal.h"

#define NOTABLE_PERCENT 5
#define NOTABLE_NOISE_PERCENT 15

enum {
    DEFAULT_LIMIT = 20,
    DEFAULT_NOISE_LIMIT = 5,
    LEAST_WIDTH_FOR_TIMES = 64,
    LEAST_ROOM_FOR_MODULE = 12,
    MOST_PERCENT = 900, // more is shown as a factor
};

static void print_heading(struct terminal *terminal, const struct diff *diff)
{
    const struct changes *changes = diff->changes;
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        const struct profile *profile = diff->comparison->profiles[side];
        SCOPED_FREE char *amount =
            profile->meta.event
                ? alloc_format(" of %s", profile_counted(profile))
                : alloc_format(", %.2f s of %s time", changes->time_ns[side] / NS_PER_S,
                               profile->meta.mode == PROFILE_MODE_WALL ? "wall" : "CPU");
        terminal_print(terminal, STYLE_BOLD, "%-8s", side == SIDE_BEFORE ? "Before" : "After");
        SCOPED_FREE char *growth =
            side == SIDE_BEFORE
                ? alloc_string("")
                : alloc_format(" (%+.1f%%)",
                               100 * (changes->time_ns[side] / changes->time_ns[SIDE_BEFORE] - 1));
        SCOPED_FREE char *runs = changes->runs[side] > 1
                                     ? alloc_format(" in the mean of %zu runs", changes->runs[side])
                                     : alloc_string("");
        terminal_print_line(terminal, STYLE_PLAIN, "%s: %" PRIu64 " sample%s%s%s%s",
                            input_name(diff->paths[side]), changes->samples[side],
                            changes->samples[side] == 1 ? "" : "s", amount, runs, growth);
    }
    double common_percent = 100 * (changes->factor - 1);
    if (!diff->comparison->options.is_absolute)
        terminal_print_line(
            terminal, fabs(common_percent) < NOTABLE_PERCENT ? STYLE_DIM : STYLE_PLAIN,
            "Changes leave out %+.1f%% that all functions have in common; --absolute "
            "counts it.",
            common_percent);
}

static char *change_text(const struct change *change)
{
    double percent = change_percent(change);
    const char *mark = change->verdict == VERDICT_NOISE ? "~" : "";
    if (!change->sides[SIDE_BEFORE].samples || !change->sides[SIDE_AFTER].samples)
        return alloc_format("%s%s", mark, percent > 0 ? "new" : "gone");
    return percent > MOST_PERCENT ? alloc_format("%s%.0fx", mark, percent / 100 + 1)
                                  : alloc_format("%s%+.1f%%", mark, percent);
}

static void print_row(struct terminal *terminal, const struct diff *diff,
                      const struct function_change *row)
{
    const struct change *change = leading_change(row);
    static const enum style styles[] = {
        [VERDICT_NOISE] = STYLE_DIM,
        [VERDICT_SLOWER] = STYLE_ALERT,
        [VERDICT_FASTER] = STYLE_BOLD,
    };
    SCOPED_FREE char *text = change_text(change);
    double noise_percent = 100 * change->noise_ns / change->expected_ns;
    SCOPED_FREE char *noise =
        noise_percent <= MOST_PERCENT ? alloc_format("%.1f%%", noise_percent) : alloc_string("-");
    terminal_print(terminal, styles[change->verdict], "%8s", text);
    terminal_print(terminal, STYLE_DIM, " %7s", noise);
    for (enum side side = 0; side < SIDE_COUNT && terminal->width >= LEAST_WIDTH_FOR_TIMES; side++)
        terminal_print_duration(terminal, change->sides[side].time_ns);

    const struct shown_function *function = diff_function(diff, row);
    const char *place = *function->module_name ? function->module_name : basename(function->file);
    terminal_print(terminal, STYLE_PLAIN, "  ");
    terminal_print_name(terminal, STYLE_PLAIN, function->name, terminal->width);
    if (!text_starts_with(function->name, place) &&
        terminal->column + LEAST_ROOM_FOR_MODULE < terminal->width) {
        terminal_print(terminal, STYLE_PLAIN, "  ");
        terminal_print_name(terminal, STYLE_DIM, place, terminal->width);
    }
    terminal_end_line(terminal);
}

static void print_table(struct terminal *terminal, const struct diff *diff, enum standing standing)
{
    static const char *const titles[] = {
        [STANDING_OWN_CHANGE] = "Changed in self time",
        [STANDING_TOTAL_CHANGE] = "Changed in total time, with their callees",
        [STANDING_NO_CHANGE] = "Within noise (~), in self time",
    };
    size_t limit = standing == STANDING_NO_CHANGE ? DEFAULT_NOISE_LIMIT : DEFAULT_LIMIT;
    limit = diff->limit ?: limit;
    size_t count = 0;
    VEC_FOR_EACH (row, &diff->changes->rows) {
        const struct measure *sides = leading_change(row)->sides;
        if (standing_of(row) != standing ||
            !(sides[SIDE_BEFORE].samples + sides[SIDE_AFTER].samples))
            continue;
        if (!count) {
            terminal_end_line(terminal);
            terminal_print_line(terminal, STYLE_BOLD, "%s", titles[standing]);
            terminal_print(terminal, STYLE_DIM, "%8s %7s", "Change", "Noise");
            if (terminal->width >= LEAST_WIDTH_FOR_TIMES)
                terminal_print(terminal, STYLE_DIM, " %*s %*s", TERMINAL_DURATION_WIDTH, "Before",
                               TERMINAL_DURATION_WIDTH, "After");
            terminal_print(terminal, STYLE_DIM, "  Function");
            terminal_end_line(terminal);
        }
        if (count++ < limit)
            print_row(terminal, diff, row);
    }
    if (count > limit)
        terminal_print_hint(terminal, "%zu more; --limit 0 shows all.", count - limit);
}

/** The percentage of the later recording's time that could not be matched function by function. */
static double pooled_percent(const struct diff *diff)
{
    double time_ns = 0;
    VEC_FOR_EACH (row, &diff->changes->rows)
        if (diff->comparison->matching.functions.items[row->function].is_pooled)
            time_ns += row->changes[TIME_SELF].sides[SIDE_AFTER].time_ns;
    return 100 * time_ns / diff->changes->time_ns[SIDE_AFTER];
}

static double hottest_noise_percent(const struct diff *diff)
{
    double most_ns = 0, percent = 0;
    VEC_FOR_EACH (row, &diff->changes->rows) {
        const struct change *self = &row->changes[TIME_SELF];
        if (self->expected_ns > most_ns) {
            most_ns = self->expected_ns;
            percent = 100 * self->noise_ns / self->expected_ns;
        }
    }
    return percent;
}

static void print_noise_hint(struct terminal *terminal, const struct diff *diff)
{
    double percent = hottest_noise_percent(diff);
    if (percent < NOTABLE_NOISE_PERCENT)
        return;
    SCOPED_FREE char *remedy =
        diff->changes->runs[SIDE_AFTER] > 1
            ? alloc_string("More runs would narrow that.")
            : alloc_format("Record %d or more runs of each version, and compare their folders.",
                           COMPARE_LEAST_RUNS);
    terminal_print_hint(terminal, "Noise hides changes of %.0f%% even in the hottest function. %s",
                        percent, remedy);
}

void diff_write_text(FILE *out, const struct diff *diff)
{
    struct terminal terminal = terminal_for(out);
    print_heading(&terminal, diff);
    for (enum standing standing = 0; standing < STANDING_COUNT; standing++)
        print_table(&terminal, diff, standing);

    terminal_end_line(&terminal);
    size_t slower = changes_count(diff->changes, VERDICT_SLOWER);
    size_t faster = changes_count(diff->changes, VERDICT_FASTER);
    if (slower || faster)
        terminal_print_line(&terminal, STYLE_BOLD, "%zu function%s slower, %zu faster.", slower,
                            slower == 1 ? "" : "s", faster);
    else
        terminal_print_line(&terminal, STYLE_BOLD, "No change beyond noise.");
    print_noise_hint(&terminal, diff);
    if (pooled_percent(diff) >= NOTABLE_PERCENT)
        terminal_print_hint(
            &terminal,
            "%.0f%% of the time is in rebuilt code without names, which is compared "
            "by module. Keep the symbols to compare its functions.",
            pooled_percent(diff));
}
