// The functions and classes that a Python source file defines, with their qualified names.
#pragma once

#include <stdint.h>

#include "base/vec.h"

struct python_definition {
    uint32_t first_line; // that of its first decorator, if it has one
    char *qualified_name;
};

struct python_outline {
    VEC(struct python_definition) definitions; // by line
};

/** Accepts any text. */
struct python_outline python_outline_parse(const char *source);
void python_outline_deinit(struct python_outline *outline);

/** The qualified name of the definition at a line, or NULL unless it defines @p name. */
const char *python_outline_find(const struct python_outline *outline, uint32_t first_line,
                                const char *name);
