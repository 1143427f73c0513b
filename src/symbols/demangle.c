// Running libiberty's demanglers within limits, and trimming what they print.
#include "symbols/demangle.h"

#include <setjmp.h>

#define HAVE_DECL_BASENAME 1 // Keeps libiberty.h from declaring it again.
#include <libiberty/demangle.h>
#undef ARRAY_SIZE // libiberty.h has one too.

#include "base/text.h"
#include "base/vec.h"

enum {
    MAX_SYMBOL_SIZE = 4 * KIB, // The demanglers use stack in proportion to it.
    MAX_NAME_SIZE = 64 * KIB,
    MAX_NESTED_PARENTHESES = 64,
};

enum outcome { DEMANGLED, MALFORMED, TOO_LONG };

typedef int demangler(const char *symbol, int options, demangle_callbackref print, void *context);

struct output {
    VEC(char) text;
    jmp_buf give_up;
};

static void print(const char *piece, size_t size, void *context)
{
    // Back-references let a short symbol expand exponentially, and only a jump stops the printing.
    struct output *output = context;
    if (size > MAX_NAME_SIZE - output->text.count)
        longjmp(output->give_up, 1);
    vec_append(&output->text, piece, size);
}

static enum outcome run(demangler *function, int options, const char *symbol, struct output *output)
{
    output->text.count = 0;
    if (setjmp(output->give_up))
        return TOO_LONG;
    if (!function(symbol, options, print, output) || !output->text.count)
        return MALFORMED;
    vec_push(&output->text, '\0');
    return DEMANGLED;
}

static enum outcome run_cpp(const char *symbol, struct output *output)
{
    // The library's own limit refuses symbols above 1 KiB, which templates often exceed.
    return run(cplus_demangle_v3_callback, DMGL_NO_RECURSE_LIMIT, symbol, output);
}

/**
 * To expand a parameter pack, libiberty searches its whole pattern before it prints anything, out
 * of reach of print(). So try the symbol with each expansion replaced by a qualifier or operator.
 */
static bool has_oversized_pack(const char *symbol, struct output *output)
{
    static const char *const replacements[][2] = { { "Dp", "VK" }, { "sp", "ng" }, { "sZ", "ng" } };
    SCOPED_FREE char *trial = alloc_string(symbol);
    for (size_t i = 0; i < ARRAY_SIZE(replacements); i++)
        for (char *at = trial; (at = strstr(at, replacements[i][0]));)
            at = mempcpy(at, replacements[i][1], 2);
    return strcmp(trial, symbol) && run_cpp(trial, output) == TOO_LONG;
}

/** If @p text, which follows a list in parentheses, goes on to an inner name, gives its "::". */
static const char *find_inner_name(const char *text)
{
    static const char *const qualifiers[] = { " const", " volatile", " &&", " &" };
    for (size_t i = 0; i < ARRAY_SIZE(qualifiers); i++)
        if (text_starts_with(text, qualifiers[i]))
            text += strlen(qualifiers[i]);
    return text_starts_with(text, "::") ? text : NULL;
}

void demangle_trim_cpp(char *name)
{
    char *opened[MAX_NESTED_PARENTHESES];
    size_t depth = 0;
    char *to = name;
    for (const char *from = name; *from;) {
        if (*from == '[' && text_starts_with(from, "[abi:") && strchr(from, ']')) {
            from = strchr(from, ']') + 1;
            continue;
        }
        if (*from == '(' && depth++ < ARRAY_SIZE(opened))
            opened[depth - 1] = to;
        if (*from == ')' && depth && --depth < ARRAY_SIZE(opened)) {
            const char *inner = find_inner_name(from + 1);
            if (inner && !text_starts_with(opened[depth], "(anonymous namespace")) {
                to = opened[depth];
                from = inner;
                continue;
            }
        }
        *to++ = *from++;
    }
    *to = '\0';
}

/** Turns "<a::Type>::f" into "a::Type::f", in place. "<T as Trait>::f" and "<[T]>::f" stay. */
static void trim_rust(char *name)
{
    if (name[0] != '<' || !text_starts_with(name + 1 + strcspn(name + 1, ":<>([&* "), "::"))
        return;
    size_t depth = 0;
    for (char *at = name; *at; at++) {
        if (depth == 1 && text_starts_with(at, " as "))
            return;
        depth += (*at == '<') - (*at == '>' && at[-1] != '-');
        if (!depth) {
            memmove(at, at + 1, strlen(at));
            memmove(name, name + 1, strlen(name));
            return;
        }
    }
}

bool symbol_is_mangled(const char *symbol)
{
    return symbol[0] == '_' && (symbol[1] == 'Z' || symbol[1] == 'R');
}

static bool demangle_into(const char *symbol, struct output *output)
{
    // Rust goes first, because its older symbols are also valid in C++.
    if (run(rust_demangle_callback, DMGL_NO_OPTS, symbol, output) == DEMANGLED) {
        trim_rust(output->text.items);
        return true;
    }
    if (has_oversized_pack(symbol, output) || run_cpp(symbol, output) != DEMANGLED)
        return false;
    demangle_trim_cpp(output->text.items);
    return true;
}

char *demangle(const char *symbol)
{
    if (!symbol_is_mangled(symbol) || strlen(symbol) > MAX_SYMBOL_SIZE)
        return NULL;
    struct output output = { 0 };
    if (!demangle_into(symbol, &output))
        vec_deinit(&output.text);
    return output.text.items;
}
