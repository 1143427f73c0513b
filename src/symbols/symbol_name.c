// Undoing what compilers, linkers and C libraries add to a function's name.
#include "symbols/symbol_name.h"

#include <ctype.h>

#include "base/text.h"
#include "symbols/demangle.h"

/** Suffixes of copies and pieces of a function. Each of these is followed by a number. */
static const char *const numbered_suffixes[] = {
    ".cold.",     ".constprop.", ".isra.",        ".llvm.",   ".localalias.",
    ".lto_priv.", ".part.",      ".specialized.", ".__part.", ".__uniq.",
};

static const char *const plain_suffixes[] = { ".cold", ".localalias" };

static bool is_clone_suffix(const char *text)
{
    for (size_t i = 0; i < ARRAY_SIZE(numbered_suffixes); i++)
        if (text_starts_with(text, numbered_suffixes[i]) &&
            isxdigit((unsigned char)text[strlen(numbered_suffixes[i])]))
            return true;
    for (size_t i = 0; i < ARRAY_SIZE(plain_suffixes); i++)
        if (!strcmp(text, plain_suffixes[i]))
            return true;
    return false;
}

/** Other dots stay: they are part of names in Go, and in Rust's older mangling. */
static void cut_suffixes(char *name)
{
    if (!*name)
        return;
    *strchrnul(name + 1, '@') = '\0';
    for (char *dot = name; (dot = strchr(dot + 1, '.'));) {
        if (is_clone_suffix(dot)) {
            *dot = '\0';
            return;
        }
    }
}

char *symbol_name_create(const char *symbol)
{
    static const char glibc_internal[] = "__GI_";
    if (text_starts_with(symbol, glibc_internal) && symbol[strlen(glibc_internal)])
        symbol += strlen(glibc_internal);

    SCOPED_FREE char *name = alloc_string(symbol);
    cut_suffixes(name);
    char *demangled = demangle(name);
    return demangled ? demangled : TAKE(name);
}

string_id symbol_name_intern(struct profile *profile, const char *symbol)
{
    SCOPED_FREE char *name = symbol_name_create(symbol);
    return profile_intern_string(profile, name);
}

/** The vDSO's prefix does not count: it tells its functions from their callers in libc. */
static size_t leading_underscores(const char *name)
{
    return text_starts_with(name, "__vdso_") ? 0 : strspn(name, "_");
}

bool alias_is_better(const struct alias *a, const struct alias *b)
{
    // Exported names come first, so that a debug file adds names but changes none.
    if (a->is_exported != b->is_exported)
        return a->is_exported;
    if (a->is_obsolete != b->is_obsolete)
        return b->is_obsolete;
    int order = COMPARE(leading_underscores(a->name), leading_underscores(b->name));
    if (!order)
        order = COMPARE(a->is_weak, b->is_weak);
    if (!order)
        order = COMPARE(strlen(a->name), strlen(b->name));
    return (order ? order : strcmp(a->name, b->name)) < 0;
}
