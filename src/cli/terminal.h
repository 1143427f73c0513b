// Prints for people: in colour and cut to the width on a terminal, plain and whole elsewhere.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/macros.h"

enum style { STYLE_PLAIN, STYLE_BOLD, STYLE_DIM, STYLE_ALERT };

struct terminal {
    FILE *out;
    size_t width; // SIZE_MAX if it is not a terminal
    bool has_color;
    bool has_unicode;
    size_t column;
};

/** Honours NO_COLOR, TERM=dumb, COLUMNS and the locale. */
struct terminal terminal_for(FILE *out);

/** Adds to the current line. The text may hold any bytes: they are made printable. */
PRINTF_LIKE(3)
void terminal_print(struct terminal *terminal, enum style style, const char *format, ...);

/** Like terminal_print(), but cuts @p bytes short, with a mark, before column @p end. */
void terminal_print_cut(struct terminal *terminal, enum style style, const char *bytes, size_t end);

/** Like terminal_print_cut(), but cuts the middle: a name's end says the most. */
void terminal_print_name(struct terminal *terminal, enum style style, const char *bytes,
                         size_t end);

/** Adds the words of @p bytes, and indents further lines as far as the first word. */
void terminal_print_wrapped(struct terminal *terminal, enum style style, const char *bytes);

/** Like terminal_print_wrapped(), and ends the line. */
PRINTF_LIKE(3)
void terminal_print_line(struct terminal *terminal, enum style style, const char *format, ...);

/** Prints a whole line that says what else there is to see. */
#define terminal_print_hint(terminal, ...) terminal_print_line(terminal, STYLE_DIM, __VA_ARGS__)

enum { TERMINAL_DURATION_WIDTH = 9 };

/** Adds a space, and a duration with its unit at the right of a column. */
void terminal_print_duration(struct terminal *terminal, uint64_t ns);

/** Adds spaces up to @p column. */
void terminal_move_to(struct terminal *terminal, size_t column);

void terminal_end_line(struct terminal *terminal);

/** The columns that @p bytes take when printed. */
size_t terminal_measure(const char *bytes);
