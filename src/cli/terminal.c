// Colour, widths and wrapping.
#include "cli/terminal.h"

#include <inttypes.h>
#include <langinfo.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/scope.h"
#include "base/text.h"

enum { USUAL_WIDTH = 80, LEAST_WIDTH = 40 };

static size_t width_of_terminal(int fd)
{
    const char *columns = getenv("COLUMNS");
    long width = columns ? strtol(columns, NULL, 10) : 0;
    struct winsize size;
    if (width <= 0 && !ioctl(fd, TIOCGWINSZ, &size))
        width = size.ws_col;
    return width > 0 ? MAX(width, LEAST_WIDTH) : USUAL_WIDTH;
}

struct terminal terminal_for(FILE *out)
{
    bool is_terminal = isatty(fileno(out));
    const char *no_color = getenv("NO_COLOR"), *kind = getenv("TERM");
    return (struct terminal){
        .out = out,
        .width = is_terminal ? width_of_terminal(fileno(out)) : SIZE_MAX,
        .has_color = is_terminal && !(no_color && *no_color) && kind && strcmp(kind, "dumb"),
        .has_unicode = !strcmp(nl_langinfo(CODESET), "UTF-8"),
    };
}

static void put(struct terminal *terminal, enum style style, const char *printable)
{
    static const char *const codes[] = {
        [STYLE_BOLD] = "1", [STYLE_DIM] = "2", [STYLE_ALERT] = "33"
    };
    if (terminal->has_color && style != STYLE_PLAIN)
        fprintf(terminal->out, "\033[%sm%s\033[0m", codes[style], printable);
    else
        fputs(printable, terminal->out);
    terminal->column += text_width(printable);
}

void terminal_print(struct terminal *terminal, enum style style, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    SCOPED_FREE char *bytes = alloc_vformat(format, args);
    va_end(args);
    terminal_print_cut(terminal, style, bytes, SIZE_MAX);
}

/** The longest end of @p printable that fits in @p width columns, which the whole does not. */
static const char *tail_of(const char *printable, size_t width)
{
    size_t excess = text_width(printable) - width;
    const char *tail = printable + text_fit(printable, excess);
    // A wide character may lie across the cut.
    return text_width(tail) <= width ? tail : printable + text_fit(printable, excess + 1);
}

static void print_within(struct terminal *terminal, enum style style, const char *bytes, size_t end,
                         bool keeps_tail)
{
    SCOPED_FREE char *printable = text_printable(bytes);
    size_t room = end - MIN(terminal->column, end);
    if (text_width(printable) <= room) {
        put(terminal, style, printable);
        return;
    }
    const char *mark = terminal->has_unicode ? "…" : "...";
    if (room < text_width(mark))
        return;
    room -= text_width(mark);
    size_t tail_room = keeps_tail ? room * 2 / 3 : 0;
    SCOPED_FREE char *head =
        alloc_format("%.*s", (int)text_fit(printable, room - tail_room), printable);
    put(terminal, style, head);
    put(terminal, STYLE_DIM, mark);
    if (tail_room)
        put(terminal, style, tail_of(printable, tail_room));
}

void terminal_print_cut(struct terminal *terminal, enum style style, const char *bytes, size_t end)
{
    print_within(terminal, style, bytes, end, false);
}

void terminal_print_name(struct terminal *terminal, enum style style, const char *bytes, size_t end)
{
    print_within(terminal, style, bytes, end, true);
}

void terminal_print_wrapped(struct terminal *terminal, enum style style, const char *bytes)
{
    size_t indent = terminal->column;
    SCOPED_FREE char *printable = text_printable(bytes);
    char *rest = printable;
    for (const char *word; (word = strsep(&rest, " "));) {
        if (terminal->column > indent && terminal->column + text_width(word) >= terminal->width) {
            terminal_end_line(terminal);
            terminal_move_to(terminal, indent);
        } else if (word != printable) {
            put(terminal, STYLE_PLAIN, " ");
        }
        put(terminal, style, word);
    }
}

void terminal_print_line(struct terminal *terminal, enum style style, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    SCOPED_FREE char *bytes = alloc_vformat(format, args);
    va_end(args);
    terminal_print_wrapped(terminal, style, bytes);
    terminal_end_line(terminal);
}

void terminal_move_to(struct terminal *terminal, size_t column)
{
    for (; terminal->column < column; terminal->column++)
        putc(' ', terminal->out);
}

void terminal_end_line(struct terminal *terminal)
{
    putc('\n', terminal->out);
    terminal->column = 0;
}

size_t terminal_measure(const char *bytes)
{
    SCOPED_FREE char *printable = text_printable(bytes);
    return text_width(printable);
}

void terminal_print_duration(struct terminal *terminal, uint64_t ns)
{
    static const char *const units[] = { "ns", "us", "ms", "s" };
    double value = ns;
    size_t unit = 0;
    for (; value >= 999.5 && unit + 1 < ARRAY_SIZE(units); unit++)
        value /= 1000;
    int places = !unit || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    SCOPED_FREE char *text = alloc_format("%.*f %s", places, value, units[unit]);
    terminal_print(terminal, STYLE_PLAIN, " %*s", TERMINAL_DURATION_WIDTH, text);
}
