// A lexer that knows just enough to match brackets: comments, strings, templates and regular
// expressions.
#include "runtime/v8/outline.h"

#include "base/search.h"

enum { MAX_NESTING = 1024, MAX_NAME_LENGTH = 256, NO_CLASS = UINT32_MAX };

/** Tokens are a character, or one of these. */
enum { TOKEN_NONE = 0, TOKEN_WORD = 'a', TOKEN_LITERAL = '"' };

struct token {
    uint32_t start, end;
    uint16_t kind;
};

struct bracket {
    uint16_t kind;        // '(', '[', '{', or '`' for a substitution in a template
    bool is_condition;    // of `if`, `for` or `while`, so that a statement follows it
    uint32_t class_row;   // if it is the body of a class with a name
    bool awaits_body;     // `class` has been seen directly inside it
    struct token awaited; // the name of that class
};

struct lexer {
    const uint16_t *units;
    uint32_t at, count;
    struct token recent[3]; // the latest first
    bool follows_condition;
    struct bracket brackets[MAX_NESTING];
    uint32_t depth; // brackets[0] is the top level
    struct v8_outline *outline;
};

static bool ends_line(uint16_t unit)
{
    return unit == '\n' || unit == '\r' || unit == 0x2028 || unit == 0x2029;
}

static bool is_space(uint16_t unit)
{
    return unit <= ' ' || unit == 0xa0 || unit == 0xfeff || ends_line(unit);
}

static bool is_in_word(uint16_t unit)
{
    return (unsigned)(unit | 0x20) - 'a' < 26 || (unsigned)unit - '0' < 10 || unit == '_' ||
           unit == '$' || unit == '#' || (unit >= 0x80 && !is_space(unit));
}

static uint16_t peek(const struct lexer *lexer, uint32_t ahead)
{
    return lexer->at + ahead < lexer->count ? lexer->units[lexer->at + ahead] : 0;
}

static bool is_word(const struct lexer *lexer, struct token token, const char *word)
{
    if (token.kind != TOKEN_WORD)
        return false;
    for (uint32_t i = token.start; i < token.end; i++)
        if (!*word || lexer->units[i] != (uint8_t)*word++)
            return false;
    return !*word;
}

/** Whether the latest token is one of @p words, and not the name of a property. */
static bool follows_keyword(const struct lexer *lexer, const char *const *words)
{
    for (; lexer->recent[1].kind != '.' && *words; words++)
        if (is_word(lexer, lexer->recent[0], *words))
            return true;
    return false;
}

/** Whether a slash here begins a regular expression, rather than divides. */
static bool expects_operand(const struct lexer *lexer)
{
    static const char *const keywords[] = { "return", "typeof", "case",   "in",         "of",
                                            "void",   "throw",  "yield",  "await",      "else",
                                            "do",     "new",    "delete", "instanceof", NULL };
    uint16_t kind = lexer->recent[0].kind;
    if (kind == TOKEN_WORD)
        return follows_keyword(lexer, keywords);
    if (kind == ')')
        return lexer->follows_condition;
    if (kind == '+' || kind == '-')
        return lexer->recent[1].kind != kind;
    return kind != TOKEN_LITERAL && kind != ']';
}

/** Steps past a string or a regular expression, whose first character has been taken. */
static void skip_quoted(struct lexer *lexer, uint16_t quote)
{
    for (bool is_in_set = false; lexer->at < lexer->count;) {
        uint16_t unit = lexer->units[lexer->at++];
        if (unit == '\\')
            lexer->at += peek(lexer, 0) == '\r' && peek(lexer, 1) == '\n' ? 2 : 1;
        else if (unit == '\n' || (unit == quote && !is_in_set))
            return;
        else if (quote == '/' && (unit == '[' || unit == ']'))
            is_in_set = unit == '[';
    }
}

/** Returns whether a substitution begins, rather than the template ends. */
static bool skip_template(struct lexer *lexer)
{
    while (lexer->at < lexer->count) {
        uint16_t unit = lexer->units[lexer->at++];
        if (unit == '`')
            return false;
        bool substitutes = unit == '$' && peek(lexer, 0) == '{';
        lexer->at += unit == '\\' || substitutes;
        if (substitutes)
            return true;
    }
    return false;
}

static void skip_blanks(struct lexer *lexer)
{
    while (lexer->at < lexer->count) {
        uint16_t unit = lexer->units[lexer->at];
        if (is_space(unit)) {
            lexer->at++;
        } else if ((unit == '/' && peek(lexer, 1) == '/') ||
                   (unit == '#' && peek(lexer, 1) == '!')) {
            while (lexer->at < lexer->count && !ends_line(lexer->units[lexer->at]))
                lexer->at++;
        } else if (unit == '/' && peek(lexer, 1) == '*') {
            for (lexer->at += 2; lexer->at < lexer->count; lexer->at++)
                if (lexer->units[lexer->at] == '*' && peek(lexer, 1) == '/')
                    break;
            lexer->at += 2;
        } else {
            return;
        }
    }
}

/** Called when a bracket has become the innermost one. The span ends when another does. */
static void begin_span(struct lexer *lexer)
{
    uint32_t class_row = lexer->brackets[lexer->depth].class_row;
    if (class_row != NO_CLASS)
        vec_push(&lexer->outline->spans, (struct v8_class_span){ lexer->at, lexer->at, class_row });
}

static void end_span(struct lexer *lexer)
{
    size_t count = lexer->outline->spans.count;
    if (count && lexer->brackets[lexer->depth].class_row != NO_CLASS)
        lexer->outline->spans.items[count - 1].end = lexer->at - 1;
}

static void open_bracket(struct lexer *lexer, uint16_t kind)
{
    static const char *const conditions[] = { "if", "for", "while", NULL };
    struct bracket *outer = &lexer->brackets[lexer->depth];
    struct bracket inner = { .kind = kind, .class_row = NO_CLASS };
    inner.is_condition = kind == '(' && follows_keyword(lexer, conditions);
    if (kind == '{' && outer->awaits_body) {
        outer->awaits_body = false;
        struct token name = outer->awaited;
        if (name.kind == TOKEN_WORD) {
            inner.class_row = lexer->outline->class_names.count;
            vec_push(&lexer->outline->class_names,
                     v8_characters_text(lexer->units + name.start,
                                        MIN(name.end - name.start, MAX_NAME_LENGTH)));
        }
    }
    end_span(lexer);
    lexer->brackets[++lexer->depth] = inner;
    begin_span(lexer);
}

static void close_bracket(struct lexer *lexer)
{
    if (!lexer->depth)
        return;
    lexer->follows_condition = lexer->brackets[lexer->depth].is_condition;
    end_span(lexer);
    lexer->depth--;
    begin_span(lexer);
}

/** `class` may as well name a property. The token after it tells. */
static void note_class(struct lexer *lexer, struct token next)
{
    static const char *const keyword[] = { "class", NULL };
    if ((next.kind != TOKEN_WORD && next.kind != '{') || !follows_keyword(lexer, keyword))
        return;
    struct bracket *bracket = &lexer->brackets[lexer->depth];
    bracket->awaits_body = true;
    bracket->awaited = (struct token){ 0 };
    if (next.kind == TOKEN_WORD && !is_word(lexer, next, "extends"))
        bracket->awaited = next;
    else if (lexer->recent[1].kind == '=' || lexer->recent[1].kind == ':')
        bracket->awaited = lexer->recent[2];
}

static void read_token(struct lexer *lexer)
{
    struct token token = { .start = lexer->at };
    uint16_t unit = token.kind = lexer->units[lexer->at++];
    if (is_in_word(unit)) {
        token.kind = TOKEN_WORD;
        while (is_in_word(peek(lexer, 0)))
            lexer->at++;
    }
    token.end = lexer->at;
    note_class(lexer, token);

    if (unit == '"' || unit == '\'' || (unit == '/' && expects_operand(lexer))) {
        skip_quoted(lexer, unit);
        token.kind = TOKEN_LITERAL;
    } else if (unit == '(' || unit == '[' || unit == '{') {
        open_bracket(lexer, unit);
    } else if (unit == '`' || (unit == '}' && lexer->brackets[lexer->depth].kind == '`')) {
        if (unit == '}')
            close_bracket(lexer);
        token.kind = skip_template(lexer) ? '{' : TOKEN_LITERAL;
        if (token.kind == '{')
            open_bracket(lexer, '`');
    } else if (unit == ')' || unit == ']' || unit == '}') {
        close_bracket(lexer);
    }
    lexer->recent[2] = lexer->recent[1];
    lexer->recent[1] = lexer->recent[0];
    lexer->recent[0] = token;
}

static void find_classes(struct v8_outline *outline, const struct v8_characters *source)
{
    SCOPED_FREE struct lexer *lexer = alloc_zeroed(1, sizeof(*lexer));
    lexer->units = source->units.items;
    lexer->count = source->units.count;
    lexer->outline = outline;
    lexer->brackets[0].class_row = NO_CLASS;
    for (skip_blanks(lexer); lexer->at < lexer->count && lexer->depth + 1 < MAX_NESTING;
         skip_blanks(lexer))
        read_token(lexer);
    // Open brackets show that the lexer has been misled. No class is better than a wrong one.
    if (lexer->depth)
        outline->spans.count = 0;
}

struct v8_outline v8_outline_parse(const struct v8_characters *source)
{
    struct v8_outline outline = { 0 };
    const uint16_t *units = source->units.items;
    size_t count = source->units.count;
    vec_push(&outline.line_starts, 0);
    for (size_t i = 0; i < count; i++)
        if (ends_line(units[i]) && !(units[i] == '\r' && i + 1 < count && units[i + 1] == '\n'))
            vec_push(&outline.line_starts, i + 1);
    find_classes(&outline, source);
    return outline;
}

void v8_outline_deinit(struct v8_outline *outline)
{
    VEC_FOR_EACH (name, &outline->class_names)
        free(*name);
    vec_deinit(&outline->class_names);
    vec_deinit(&outline->line_starts);
    vec_deinit(&outline->spans);
}

uint32_t v8_outline_line(const struct v8_outline *outline, int32_t position)
{
    return COUNT_LEADING(start, outline->line_starts.items, outline->line_starts.count,
                         (int64_t)*start <= position);
}

const char *v8_outline_class(const struct v8_outline *outline, int32_t position)
{
    size_t count = COUNT_LEADING(span, outline->spans.items, outline->spans.count,
                                 (int64_t)span->start <= position);
    const struct v8_class_span *span = count ? &outline->spans.items[count - 1] : NULL;
    return span && (uint32_t)position <= span->end ? outline->class_names.items[span->class_row]
                                                   : NULL;
}
