// The VM joins a library, a class, a member and the closures within that by underscores, which may
// also be part of each. Private names end in a key such as "@5048458". For the others this goes by
// Dart's convention that only the names of types begin with a capital.
#include "symbols/dart_name.h"

#include <ctype.h>

#include "base/text.h"
#include "profile/profile.h"

#define STUB_PREFIX "stub "
#define TOP_LEVEL "::_"

struct span {
    const char *start, *end;
};

struct naming {
    const char *raw;
    dart_name_test *is_known;
    void *context;
    VEC(char) out;
};

static void put_text(struct naming *naming, const char *text)
{
    vec_append(&naming->out, text, strlen(text));
}

static const char *skip_key(const char *at)
{
    return at + 1 + strspn(at + 1, "0123456789");
}

static void put_without_keys(struct naming *naming, struct span span)
{
    for (const char *at = span.start; at < span.end;) {
        if (*at == '@' && isdigit((unsigned char)at[1]))
            at = skip_key(at);
        else
            vec_push(&naming->out, *at++);
    }
}

static bool take_prefix(const char **text, const char *prefix)
{
    bool has_it = text_starts_with(*text, prefix);
    *text += has_it ? strlen(prefix) : 0;
    return has_it;
}

static bool is_type_name(const char *text)
{
    return isupper((unsigned char)text[strspn(text, "_$")]);
}

/** Most libraries have no name, and then there is nothing to skip. */
static const char *skip_library(const char *name)
{
    if (is_type_name(name) || text_starts_with(name, TOP_LEVEL) ||
        take_prefix(&name, "dart.core_")) // It has classes such as `int`.
        return name;
    for (const char *at = name; (at = strpbrk(at + 1, "_@")) && *at == '_';)
        if (text_starts_with(at + 1, TOP_LEVEL) ||
            (is_type_name(at + 1) && strchr(at + 1 + strspn(at + 1, "_"), '_')))
            return at + 1;
    return name;
}

/** A constructor repeats its class: "Point_Point.origin". */
static bool is_constructor(struct span class)
{
    size_t size = class.end - class.start;
    return !strncmp(class.start, class.end + 1, size) && class.end[1 + size] == '.';
}

/** The underscore that ends the class, or NULL. */
static const char *end_of_class(const char *class)
{
    if (text_starts_with(class, TOP_LEVEL))
        return strchr(class, '_');
    const char *key = strchr(class, '@');
    if (*class == '_' && key && *skip_key(key) == '_')
        return skip_key(key);

    const char *end = strchr(class + strspn(class, "_"), '_');
    while (end && !is_constructor((struct span){ class, end }) && isupper((unsigned char)end[1]) &&
           end[1 + strcspn(end + 1, "_<")] == '_')
        end = strchr(end + 1, '_');
    return end;
}

/** Where the function that begins at @p start ends, and a closure within it may follow. */
static const char *end_of_function(const struct naming *naming, const char *start)
{
    const char *at = start + strspn(start, "_");
    for (; *(at = strchrnul(at, '_')); at++) {
        // Only a function that has been compiled can have made a closure.
        const char *key = memrchr(start, '@', at - start);
        if (at[1] == '<' || at[1] == '#' || (key && skip_key(key) == at) ||
            (at[1] && naming->is_known(naming->context, naming->raw, at - naming->raw)))
            break;
    }
    return at;
}

/** The members of extensions are top-level functions such as "Ext|get#half". */
static const char *put_extension(struct naming *naming, const char *member, const char **suffix)
{
    const char *bar = strchr(member, '|');
    if (!bar || bar == member)
        return member;
    const char *rest = bar + 1;
    bool is_new = take_prefix(&rest, "constructor#");
    if (is_new)
        put_text(naming, "new ");
    else if (take_prefix(&rest, "set#"))
        *suffix = "=";
    else
        take_prefix(&rest, "get#");
    put_without_keys(naming, (struct span){ member, bar });
    put_text(naming, *rest ? "." : "");
    return rest;
}

/** Returns the rest, which begins with the member's own name. */
static const char *put_owner(struct naming *naming, struct span class, const char **suffix)
{
    const char *member = class.end + 1;
    if (is_constructor(class)) {
        member += class.end - class.start + 1;
        put_text(naming, "new ");
        put_without_keys(naming, class);
        bool is_named =
            *member && (*member != '_' || strchr(member, '@')) && !text_starts_with(member, "_<");
        put_text(naming, is_named ? "." : "");
        return is_named ? member : member - 1;
    }

    take_prefix(&member, "dyn_"); // It checks the arguments of a dynamic call.
    if (take_prefix(&member, "set_"))
        *suffix = "=";
    else if (!take_prefix(&member, "get_"))
        take_prefix(&member, "init_");
    if (text_starts_with(class.start, TOP_LEVEL))
        return put_extension(naming, member, suffix);

    // A class that applies a mixin is called "_C&Base&Mixin", and has the mixin's members.
    const char *last_and = memrchr(class.start, '&', class.end - class.start);
    put_without_keys(naming, (struct span){ last_and ? last_and + 1 : class.start, class.end });
    put_text(naming, ".");
    return member;
}

/** The closure for a function that is used as a value repeats the name: "main_main". */
static bool is_tear_off(const char *member)
{
    size_t size = strlen(member), half = size / 2;
    return size % 2 && half && member[half] == '_' && !memcmp(member, member + half + 1, half);
}

static void put_function(struct naming *naming, struct span class)
{
    const char *suffix = "", *at = put_owner(naming, class, &suffix);
    if (*at == '.') { // an unnamed constructor
        at++;
    } else {
        bool is_repeated = is_tear_off(at);
        const char *end = is_repeated ? at + strlen(at) / 2 : end_of_function(naming, at);
        put_without_keys(naming, (struct span){ at, end });
        put_text(naming, suffix);
        at = is_repeated ? "" : end;
    }
    while (*at) {
        struct span closure = { at + 1, end_of_function(naming, at + 1) };
        put_text(naming, ".");
        put_without_keys(naming, closure);
        at = closure.end;
    }
}

/** Whether this is the VM's own code. Leaves what should follow STUB_PREFIX. */
static bool put_stub(struct naming *naming, const char **name)
{
    const char *class = text_starts_with(*name, "Library:") ? strstr(*name, " Class: ") : NULL;
    if (class) {
        put_text(naming, STUB_PREFIX "Allocate ");
        *name = class + strlen(" Class: ");
        return true;
    }
    bool is_stub = take_prefix(name, "[Stub] ") || take_prefix(name, "_iso_stub_") ||
                   !strchr(*name, '_') || text_starts_with(*name, "TypeTestingStub_");
    put_text(naming, is_stub ? STUB_PREFIX : "");
    return is_stub;
}

char *dart_name_create(const char *raw, dart_name_test *is_known, void *context)
{
    raw += *raw == DART_OPTIMIZED_MARK;
    struct naming naming = { raw, is_known, context, { 0 } };
    struct span class = { 0 };
    if (!put_stub(&naming, &raw)) {
        class.start = skip_library(raw);
        class.end = end_of_class(class.start);
    }
    if (class.end)
        put_function(&naming, class);
    else
        put_without_keys(&naming, (struct span){ raw, strchr(raw, '\0') });
    vec_push(&naming.out, '\0');
    return naming.out.items;
}

uint32_t dart_name_flags(const char *name)
{
    return text_starts_with(name, STUB_PREFIX) ? 0 : FUNCTION_SCRIPT;
}
