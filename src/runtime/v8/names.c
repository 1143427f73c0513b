// Puts owners before names.
#include "runtime/v8/names.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/scope.h"
#include "base/text.h"
#include "runtime/v8/layout.h"

char *v8_function_name(const char *name, const char *inferred_name, const char *class_name,
                       int start)
{
    if (!*name)
        return alloc_string(*inferred_name ? inferred_name
                            : start > 0    ? "(anonymous)"
                                           : "(top level)");
    // A constructor has the name of its class.
    return class_name && strcmp(class_name, name) ? alloc_format("%s.%s", class_name, name)
                                                  : alloc_string(name);
}

char *v8_initializer_name(const char *name, unsigned kind)
{
    const char *role = kind == V8_KIND_MEMBERS_INITIALIZER  ? "<instance_members_initializer>"
                       : kind == V8_KIND_STATIC_INITIALIZER ? "<static_initializer>"
                                                            : NULL;
    // From V8 12 on they have the name of their class, as its constructor does.
    if (!role || !strcmp(name, role))
        return NULL;
    return *name ? alloc_format("%s.%s", name, role) : alloc_string(role);
}

char *v8_wasm_export_name(const char *name, const char *path)
{
    bool is_number = *name && !name[strspn(name, "0123456789")];
    return is_number && text_starts_with(path, "wasm://") ? alloc_format("wasm-function[%s]", name)
                                                          : NULL;
}

/** Built-ins whose code is called OWNER + NAME, with no "Prototype" between. */
static const struct owner {
    const char *prefix, *name;
    const char *own_functions; // between spaces; NULL: all. The others are of its prototype.
} owners[] = {
    { "Array", "Array", " from fromAsync isArray of " },
    { "ArrayBuffer", "ArrayBuffer", " isView " },
    { "Atomics", "Atomics", NULL },
    { "BigInt", "BigInt", NULL },
    { "Console", "console", NULL },
    { "Date", "Date", NULL },
    { "Error", "Error", NULL },
    { "FastConsole", "console", NULL },
    { "Json", "JSON", NULL },
    { "Map", "Map", NULL },
    { "Math", "Math", NULL },
    { "Number", "Number", NULL },
    { "Object", "Object",
      " assign create defineProperties defineProperty entries freeze "
      "fromEntries getOwnPropertyDescriptor getOwnPropertyDescriptors "
      "getOwnPropertyNames getOwnPropertySymbols getPrototypeOf groupBy hasOwn "
      "is isExtensible isFrozen isSealed keys preventExtensions seal "
      "setPrototypeOf values " },
    { "Promise", "Promise", NULL },
    { "Reflect", "Reflect", NULL },
    { "String", "String", " fromCharCode fromCodePoint raw " },
    { "Symbol", "Symbol", NULL },
    { "TypedArray", "TypedArray", " from of " },
    { "WeakMap", "WeakMap", "" },
    { "WeakSet", "WeakSet", "" },
};

/** The word that a name such as `get size` or `[Symbol.split]` has in the name of its code. */
static char *last_word(const char *name)
{
    size_t end = strlen(name) - text_ends_with(name, "]"), start = end;
    while (start && isalnum((unsigned char)name[start - 1]))
        start--;
    return alloc_format("%.*s", (int)(end - start), name + start);
}

static char *qualify(const char *owner, int owner_size, bool is_of_prototype, const char *name)
{
    const char *accessor = text_starts_with(name, "get ")   ? "get "
                           : text_starts_with(name, "set ") ? "set "
                                                            : "";
    name += strlen(accessor);
    return alloc_format("%s%.*s%s%s%s", accessor, owner_size, owner,
                        is_of_prototype ? ".prototype" : "", name[0] == '[' ? "" : ".", name);
}

char *v8_builtin_name(const char *name, const char *code_name)
{
    SCOPED_FREE char *word = last_word(name);
    if (!*word)
        return alloc_string(name);
    for (size_t i = 0; i < ARRAY_SIZE(owners); i++) {
        const struct owner *owner = &owners[i];
        if (!text_starts_with(code_name, owner->prefix) ||
            strncasecmp(code_name + strlen(owner->prefix), word, strlen(word)))
            continue;
        SCOPED_FREE char *listed = alloc_format(" %s ", word);
        return qualify(owner->name, (int)strlen(owner->name),
                       owner->own_functions && !strstr(owner->own_functions, listed), name);
    }

    const char *owner = code_name + (text_starts_with(code_name, "Fast") ? strlen("Fast") : 0);
    const char *prototype = strstr(owner, "Prototype");
    if (prototype && prototype != owner && strcasestr(prototype + strlen("Prototype"), word))
        return qualify(owner, (int)(prototype - owner), true, name);
    return alloc_string(name);
}
