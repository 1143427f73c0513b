// From a symbol to the name that the function's users know.
#pragma once

#include "profile/profile.h"

/** Demangles @p symbol, and drops its version and any suffix of a compiler's clone. */
char *symbol_name_create(const char *symbol);

/** Like symbol_name_create(), with the result in the profile's strings. */
string_id symbol_name_intern(struct profile *profile, const char *symbol);

/** One of the symbols that stand at the same address. */
struct alias {
    const char *name;
    bool is_exported;
    bool is_obsolete; // a version that is kept only for old programs
    bool is_weak;
};

/** Whether users are likelier to know @p a than @p b. Orders any two different names. */
bool alias_is_better(const struct alias *a, const struct alias *b);
