// Makes text of names, which may hold any bytes.
#pragma once

#include <stdbool.h>
#include <string.h>

#include "base/alloc.h"

/**
 * Copies @p bytes as valid UTF-8 that is harmless on a terminal and stays on one line.
 *
 * A byte that is not UTF-8, or is part of a character that controls the terminal, ends a line or
 * reorders text, becomes `\xNN`. The caller frees the result.
 */
NEVER_NULL char *text_printable(const char *bytes);

/** The columns that @p printable, a result of text_printable(), takes on a terminal. */
size_t text_width(const char *printable);

/** The size in bytes of the longest start of @p printable that fits in @p width columns. */
size_t text_fit(const char *printable, size_t width);

/** Async-signal-safe. */
static inline bool text_starts_with(const char *text, const char *prefix)
{
    return !strncmp(text, prefix, strlen(prefix));
}

bool text_ends_with(const char *text, const char *suffix);

/** Adds an item to @p list, which is NULL at first, and which the caller frees. */
PRINTF_LIKE(3) void text_join(char **list, const char *separator, const char *format, ...);

/** The size of the UTF-8 byte-order mark that @p text begins with, or 0. */
size_t text_byte_order_mark(const char *text);

/** Cuts spaces, tabs and carriage returns off both ends, in place. Returns the new start. */
char *text_trim(char *text);

/** Replaces each `%NN` by its byte, in place. Returns @p text. */
char *text_percent_decode(char *text);

/** The path that a `file:///` URI stands for, or else a copy of @p name. The caller frees it. */
NEVER_NULL char *text_path_of_uri(const char *name);
