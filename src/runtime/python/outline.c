// Splits source into logical lines, and follows the indentation of `def` and `class`.
#include "runtime/python/outline.h"

#include <ctype.h>

#include "base/search.h"
#include "base/text.h"

enum { TAB_WIDTH = 8, MAX_NESTING = 100 }; // as in CPython's tokenizer

struct scope {
    size_t indent;
    const char *qualified_name;
    bool is_function;
};

struct parser {
    const char *at;
    uint32_t line;
    uint32_t decorator_line; // 0: the last statement was no decorator
    struct scope scopes[MAX_NESTING];
    size_t depth;
    struct python_outline outline;
};

static void advance(struct parser *parser)
{
    if (*parser->at)
        parser->line += *parser->at++ == '\n';
}

static void skip_escape(struct parser *parser)
{
    parser->at += text_starts_with(parser->at, "\\\r\n") ? 2 : 1;
    advance(parser);
}

static void skip_string(struct parser *parser)
{
    const char quote[] = { *parser->at, *parser->at, *parser->at };
    size_t size = strncmp(parser->at, quote, sizeof(quote)) ? 1 : sizeof(quote);
    for (parser->at += size; *parser->at;) {
        if (!strncmp(parser->at, quote, size)) {
            parser->at += size;
            return;
        }
        if (*parser->at == '\\')
            skip_escape(parser);
        else
            advance(parser);
    }
}

static void skip_statement(struct parser *parser)
{
    for (long brackets = 0; *parser->at && (*parser->at != '\n' || brackets > 0);) {
        if (*parser->at == '#') {
            parser->at = strchrnul(parser->at, '\n');
        } else if (*parser->at == '"' || *parser->at == '\'') {
            skip_string(parser);
        } else if (*parser->at == '\\') {
            skip_escape(parser);
        } else {
            brackets += !!strchr("([{", *parser->at) - !!strchr(")]}", *parser->at);
            advance(parser);
        }
    }
    advance(parser);
}

static size_t take_indent(struct parser *parser)
{
    size_t indent = 0;
    for (; *parser->at && strchr(" \t\f", *parser->at); parser->at++)
        indent = *parser->at == ' '    ? indent + 1
                 : *parser->at == '\t' ? ALIGN_UP(indent + 1, TAB_WIDTH)
                                       : 0;
    return indent;
}

static bool take_keyword(struct parser *parser, const char *keyword)
{
    size_t size = strlen(keyword);
    if (!text_starts_with(parser->at, keyword) || !isblank((unsigned char)parser->at[size]))
        return false;
    parser->at += size + strspn(parser->at + size, " \t");
    return true;
}

static void define(struct parser *parser, size_t indent, bool is_function)
{
    int size = (int)strcspn(parser->at, " \t\r\n\\(:");
    const struct scope *outer = parser->depth ? &parser->scopes[parser->depth - 1] : NULL;
    const char *separator = !outer ? "" : outer->is_function ? ".<locals>." : ".";
    char *name =
        alloc_format("%s%s%.*s", outer ? outer->qualified_name : "", separator, size, parser->at);
    vec_push(&parser->outline.definitions,
             (struct python_definition){ parser->decorator_line ?: parser->line, name });
    if (parser->depth < MAX_NESTING)
        parser->scopes[parser->depth++] = (struct scope){ indent, name, is_function };
}

static void begin_statement(struct parser *parser, size_t indent)
{
    while (parser->depth && parser->scopes[parser->depth - 1].indent >= indent)
        parser->depth--;
    if (*parser->at == '@') {
        parser->decorator_line = parser->decorator_line ?: parser->line;
        return;
    }
    take_keyword(parser, "async");
    if (take_keyword(parser, "def"))
        define(parser, indent, true);
    else if (take_keyword(parser, "class"))
        define(parser, indent, false);
    parser->decorator_line = 0;
}

struct python_outline python_outline_parse(const char *source)
{
    struct parser parser = { .at = source + text_byte_order_mark(source), .line = 1 };
    while (*parser.at) {
        size_t indent = take_indent(&parser);
        if (!strchr("#\r\n", *parser.at))
            begin_statement(&parser, indent);
        skip_statement(&parser);
    }
    return parser.outline;
}

void python_outline_deinit(struct python_outline *outline)
{
    VEC_FOR_EACH (definition, &outline->definitions)
        free(definition->qualified_name);
    vec_deinit(&outline->definitions);
}

const char *python_outline_find(const struct python_outline *outline, uint32_t first_line,
                                const char *name)
{
    const struct python_definition *all = outline->definitions.items;
    size_t count = outline->definitions.count;
    size_t row = COUNT_LEADING(definition, all, count, definition->first_line < first_line);
    if (row == count || all[row].first_line != first_line)
        return NULL;
    const char *dot = strrchr(all[row].qualified_name, '.');
    return strcmp(dot ? dot + 1 : all[row].qualified_name, name) ? NULL : all[row].qualified_name;
}
