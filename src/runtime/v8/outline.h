// The lines and the classes of a JavaScript source. V8 keeps neither: it counts lines only when it
// needs them, and a method does not know its class.
#pragma once

#include "runtime/v8/characters.h"

/** A stretch of a class's body that lies between its methods' own parameters and bodies. */
struct v8_class_span {
    uint32_t start, end; // inclusive
    uint32_t class_row;
};

struct v8_outline {
    VEC(uint32_t) line_starts;
    VEC(char *) class_names;
    VEC(struct v8_class_span) spans; // in order
};

/** Any characters will do. Brackets that nest deeper than 1,024 end the search for classes. */
struct v8_outline v8_outline_parse(const struct v8_characters *source);
void v8_outline_deinit(struct v8_outline *outline);

/** The line of a position, from 1, or 0 if there is none. */
uint32_t v8_outline_line(const struct v8_outline *outline, int32_t position);

/** The class of which the function whose parameters begin at @p position is a member, or NULL. */
const char *v8_outline_class(const struct v8_outline *outline, int32_t position);
