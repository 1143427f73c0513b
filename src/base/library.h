// Loads a shared library at its first use, so that the runs which never need it start faster.
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct library_function {
    const char *name;
    void *pointer; // the address of a pointer to such a function
};

/** Declares the member @p name of a table. */
#define LIBRARY_POINTER(prefix, name)                                                              \
    __typeof__(&prefix##name) name // NOLINT(bugprone-macro-paren*)

/** The member @p name of @p table, which stands for the function called prefix and name. */
#define LIBRARY_FUNCTION(table, prefix, name)                                                      \
    {                                                                                              \
        (#prefix #name), &(table).name /* NOLINT(bugprone-macro-parentheses): it is a member */    \
    }

/** Sets all the pointers, or returns false. The library stays loaded. */
bool library_load(const char *file, const struct library_function *functions, size_t count);
