// The flat view: a table of functions.
#include <inttypes.h>

#include "cli/report/views.h"

enum {
    GAP = 2,
    MAX_ALIGNED_NAME = 60, // where lines have no limit, a longer name pushes its module aside
    MAX_MODULE = 24,
    LEAST_NAME = 24, // the modules are left out if they would leave less for the names
};

static size_t width_with_counts(const struct report *report)
{
    return 2 * (strlen("100.0%") + 1 + count_width(report) + GAP);
}

static bool has_counts(const struct terminal *terminal, const struct report *report)
{
    return width_with_counts(report) + waiting_width(report) + LEAST_NAME <= terminal->width;
}

size_t weights_width(const struct terminal *terminal, const struct report *report)
{
    return has_counts(terminal, report) ? width_with_counts(report) : 2 * (strlen("100.0%") + GAP);
}

void view_weight_headings(struct terminal *terminal, const struct report *report)
{
    int width = count_width(report);
    if (has_counts(terminal, report))
        terminal_print(terminal, STYLE_BOLD, "%6s %*s  %6s %*s  ", "Self%", width, "Self", "Total%",
                       width, "Total");
    else
        terminal_print(terminal, STYLE_BOLD, "%6s  %6s  ", "Self%", "Total%");
}

void view_weights(struct terminal *terminal, const struct report *report, uint64_t self,
                  uint64_t total)
{
    uint64_t weights[] = { self, total };
    for (size_t i = 0; i < ARRAY_SIZE(weights); i++) {
        enum style style = weights[i] ? STYLE_PLAIN : STYLE_DIM;
        double percent = percent_of(weights[i], report->quality.samples);
        if (has_counts(terminal, report))
            terminal_print(terminal, style, "%5.1f%% %*" PRIu64 "  ", percent, count_width(report),
                           weights[i]);
        else
            terminal_print(terminal, style, "%5.1f%%  ", percent);
    }
}

size_t waiting_width(const struct report *report)
{
    const struct stack_weights *weights = &report->weights;
    return weights->sum_waiting && weights->sum_waiting < weights->sum ? strlen("Waits") + GAP : 0;
}

void view_waiting_heading(struct terminal *terminal, const struct report *report)
{
    if (waiting_width(report))
        terminal_print(terminal, STYLE_BOLD, "Waits  ");
}

void view_waiting(struct terminal *terminal, const struct report *report, uint64_t waiting,
                  uint64_t total)
{
    if (waiting_width(report))
        terminal_print(terminal, waiting ? STYLE_PLAIN : STYLE_DIM, "%4.0f%%  ",
                       percent_of(waiting, total));
}

/** What the Module column says. A script function has no module, but a place in a file. */
static char *origin_of(const struct shown_function *function)
{
    if (*function->module_name || !*function->file)
        return alloc_string(function->module_name);
    const char *file = basename(function->file);
    return function->line ? alloc_format("%s:%" PRIu32, file, function->line) : alloc_string(file);
}

/** Columns of the line. */
struct layout {
    size_t name_end;     // names are cut here
    size_t module_start; // 0: no modules
};

static struct layout plan_layout(const struct terminal *terminal, const struct report *report,
                                 size_t count)
{
    struct layout layout = { .name_end = terminal->width };
    size_t name_start = weights_width(terminal, report) + waiting_width(report);

    size_t names = strlen("Function"), modules = strlen("Module");
    for (size_t i = 0; i < count; i++) {
        struct shown_function function =
            shown_function(report->profile, report->functions.rows.items[i].function);
        size_t name = terminal_measure(function.name);
        SCOPED_FREE char *origin = origin_of(&function);
        size_t module = terminal_measure(origin);
        names = MAX(names, name);
        modules = MAX(modules, MIN(module, MAX_MODULE));
    }

    if (terminal->width == SIZE_MAX) {
        layout.module_start = name_start + MIN(names, MAX_ALIGNED_NAME) + GAP;
    } else if (name_start + MIN(names, LEAST_NAME) + GAP + modules <= terminal->width) {
        layout.name_end = MIN(name_start + names, terminal->width - modules - GAP);
        layout.module_start = layout.name_end + GAP;
    }
    return layout;
}

static void print_names(struct terminal *terminal, const struct layout *layout, enum style style,
                        const char *function, const char *module)
{
    terminal_print_name(terminal, style, function, layout->name_end);
    if (layout->module_start && *module) {
        terminal_move_to(terminal, MAX(layout->module_start, terminal->column + GAP));
        terminal_print_name(terminal, style == STYLE_BOLD ? style : STYLE_DIM, module,
                            terminal->width);
    }
    terminal_end_line(terminal);
}

size_t view_functions(struct terminal *terminal, const struct report *report, size_t limit)
{
    size_t count = MIN(report->functions.rows.count, limit);
    struct layout layout = plan_layout(terminal, report, count);
    view_weight_headings(terminal, report);
    view_waiting_heading(terminal, report);
    print_names(terminal, &layout, STYLE_BOLD, "Function", "Module");

    for (size_t i = 0; i < count; i++) {
        const struct function_weight *row = &report->functions.rows.items[i];
        view_weights(terminal, report, row->self, row->total);
        view_waiting(terminal, report, row->total_waiting, row->total);
        struct shown_function function = shown_function(report->profile, row->function);
        SCOPED_FREE char *origin = origin_of(&function);
        print_names(terminal, &layout, STYLE_PLAIN, function.name, origin);
    }
    return report->functions.rows.count - count;
}
