// Builds a line of text without printf, which is not async-signal-safe.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/** The text always ends in a zero. What does not fit is left out. */
struct line {
    char *text;
    size_t size, capacity;
    bool is_cut;
};

struct line line_over(char *memory, size_t capacity);
void line_add_byte(struct line *line, char byte);
void line_add(struct line *line, const char *text);

/** Adds a name that may hold any bytes, with control characters as '?'. */
void line_add_printable(struct line *line, const char *text);

/** With leading zeros up to @p least_digits. */
void line_add_number(struct line *line, uint64_t number, unsigned base, unsigned least_digits);

/** Adds spaces up to @p column. */
void line_move_to(struct line *line, size_t column);

/** Copies @p text, or "" for NULL, and not a part of a UTF-8 sequence. False if it was cut. */
bool line_copy(char *out, size_t capacity, const char *text);
