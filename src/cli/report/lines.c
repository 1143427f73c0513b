// The lines of a function, with their samples and their source text.
#include <inttypes.h>

#include "cli/report/views.h"
#include "profile/source_file.h"

enum {
    CONTEXT_LINES = 2, // shown around those that have samples
    MAX_GAP = 12,      // more lines without samples than this are left out
    TAB_WIDTH = 8,
    NUMBER_WIDTH = 5,
};

struct excerpt {
    struct terminal *terminal;
    const struct report *report;
    struct source_file source;
    uint32_t last_line; // that was printed; 0: none
};

static void print_text(struct terminal *terminal, char *text)
{
    size_t start = terminal->column;
    while (text) {
        terminal_print_cut(terminal, STYLE_PLAIN, strsep(&text, "\t"), terminal->width);
        size_t next_stop = start + ALIGN_UP(terminal->column - start + 1, TAB_WIDTH);
        if (text)
            terminal_move_to(terminal, MIN(next_stop, terminal->width));
    }
}

/** A line that has no samples has a total of 0. */
static void print_line(struct excerpt *excerpt, struct line_weight row)
{
    struct terminal *terminal = excerpt->terminal;
    if (row.total)
        view_weights(terminal, excerpt->report, row.self, row.total);
    else
        terminal_move_to(terminal, weights_width(terminal, excerpt->report));
    if (row.line)
        terminal_print(terminal, STYLE_DIM, "%*u", NUMBER_WIDTH, row.line);
    else
        terminal_print(terminal, STYLE_DIM, "%*s", NUMBER_WIDTH, "?");

    SCOPED_FREE char *text = source_file_line(&excerpt->source, row.line);
    if (text && *text) {
        terminal_print(terminal, STYLE_PLAIN, "  ");
        print_text(terminal, text);
    }
    terminal_end_line(terminal);
    excerpt->last_line = row.line;
}

/** Prints the lines from @p first to before @p end that the file has. */
static void print_context(struct excerpt *excerpt, uint64_t first, uint64_t end)
{
    end = MIN(end, excerpt->source.line_starts.count + 1);
    for (uint64_t line = first; line < end; line++)
        print_line(excerpt, (struct line_weight){ .line = line });
}

/** Prints what comes between the last line and @p line. */
static void bridge_to(struct excerpt *excerpt, uint32_t line)
{
    uint64_t next = excerpt->last_line + 1ULL;
    if (excerpt->last_line && line - next <= MAX_GAP) {
        print_context(excerpt, next, line);
        return;
    }
    if (excerpt->last_line && excerpt->source.text) {
        print_context(excerpt, next, next + CONTEXT_LINES);
        terminal_move_to(excerpt->terminal, weights_width(excerpt->terminal, excerpt->report));
        terminal_print(excerpt->terminal, STYLE_DIM, "%*s", NUMBER_WIDTH, "...");
        terminal_end_line(excerpt->terminal);
    }
    print_context(excerpt, MAX(line, CONTEXT_LINES + 1) - CONTEXT_LINES, line);
}

/** Prints @p rows, which are all in one file. */
static void print_file(struct terminal *terminal, const struct report *report,
                       const struct line_weight *rows, size_t count)
{
    const struct profile_function *function = &report->profile->functions.items[rows->function];
    const char *path = profile_string(report->profile, rows->file);
    struct excerpt excerpt = { .terminal = terminal, .report = report };
    SCOPED(error)
    struct cairn_error *err =
        source_file_init(&excerpt.source, report->profile, path, report->options->sources);

    view_weight_headings(terminal, report);
    terminal_print(terminal, STYLE_BOLD, "%*s  %s", NUMBER_WIDTH, "Line",
                   *path ? path : "(no file)");
    terminal_end_line(terminal);

    // Lines come in order, after the one that is not known.
    if (!rows->line) {
        print_line(&excerpt, *rows++);
        count--;
    }
    if (count && excerpt.source.text && function->file == rows->file && function->line &&
        function->line < rows->line)
        print_line(&excerpt, (struct line_weight){ .line = function->line });
    for (size_t i = 0; i < count; i++) {
        bridge_to(&excerpt, rows[i].line);
        print_line(&excerpt, rows[i]);
    }
    if (count)
        print_context(&excerpt, excerpt.last_line + 1ULL, excerpt.last_line + 1ULL + CONTEXT_LINES);

    bool has_module = function->module != PROFILE_NONE;
    if (!*path && has_module &&
        report->profile->modules.items[function->module].kind == MODULE_ANONYMOUS)
        terminal_print_hint(terminal, "This code was made at run time, and came with no lines.");
    else if (!*path && has_module)
        terminal_print_hint(terminal, "Native code has lines only with debug information (-g).");
    else if (*path && err)
        terminal_print_hint(terminal, "No source text: %s.", error_message(err));
    else if (excerpt.source.is_newer)
        terminal_print_hint(
            terminal, "The file was changed after the recording, so its lines may have moved.");
    source_file_deinit(&excerpt.source);
}

void view_lines(struct terminal *terminal, const struct report *report,
                const struct function_weight *function)
{
    struct shown_function shown = shown_function(report->profile, function->function);
    terminal_print(terminal, STYLE_BOLD, "%s", shown.name);
    terminal_print(terminal, STYLE_PLAIN, ": self %" PRIu64 ", total %" PRIu64, function->self,
                   function->total);
    if (*shown.module_name)
        terminal_print(terminal, STYLE_DIM, "  %s", shown.module_name);
    terminal_end_line(terminal);

    size_t count;
    const struct line_weight *rows = line_weights_find(&report->lines, function->function, &count);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && rows[end].file == rows[first].file)
            end++;
        print_file(terminal, report, &rows[first], end - first);
    }
}
