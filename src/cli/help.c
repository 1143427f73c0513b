// Where a terminal is narrower than the help, its paragraphs and descriptions are wrapped anew.
// Usage lines and examples stay as they are, so that they can be copied.
#include "cli/help.h"

#include "base/text.h"
#include "cli/cli.h"
#include "cli/terminal.h"

#define VERBATIM SIZE_MAX

enum { MAX_ITEM_INDENT = 7 }; // What lies further right goes on with a description.

static size_t indent_of(const char *line)
{
    return strspn(line, " ");
}

static bool fits(const char *help, size_t width)
{
    for (const char *line = help; *line; line += *line == '\n') {
        size_t size = strcspn(line, "\n");
        if (size > width)
            return false;
        line += size;
    }
    return true;
}

/** The column at which the prose of @p line begins: in a table, that of the last cell. */
static size_t prose_column(const char *line)
{
    size_t indent = indent_of(line), column = indent;
    if (!*line || text_starts_with(line, "usage:"))
        return VERBATIM;
    if (!indent || indent > MAX_ITEM_INDENT)
        return indent;
    for (const char *gap; (gap = strstr(line + column, "  "));)
        column = gap - line + indent_of(gap);
    return column > indent ? column : VERBATIM;
}

static bool continues(const char *rest, size_t column)
{
    return rest && indent_of(rest) == column && rest[column] && rest[column] != '\n';
}

int help_print(const char *help)
{
    struct terminal terminal = terminal_for(stdout);
    if (fits(help, terminal.width))
        return cli_print(help);

    SCOPED_FREE char *copy = alloc_string(help);
    for (char *rest = copy; rest && *rest;) {
        const char *line = strsep(&rest, "\n");
        size_t column = prose_column(line);
        if (column == VERBATIM) {
            puts(line);
            continue;
        }
        SCOPED_FREE char *prose = alloc_string(line + column);
        while (continues(rest, column))
            text_join(&prose, " ", "%s", strsep(&rest, "\n") + column);
        terminal_print(&terminal, STYLE_PLAIN, "%.*s", (int)column, line);
        terminal_print_line(&terminal, STYLE_PLAIN, "%s", prose);
    }
    return cli_finish_output();
}
