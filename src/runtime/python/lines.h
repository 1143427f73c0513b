// Reads CPython's three formats of line table.
#pragma once

#include "base/cursor.h"
#include "runtime/python/layout.h"

/**
 * The line of the instruction at @p offset bytes into the bytecode, or 0 if it has none. Each way
 * of stating a position came with its own format.
 */
uint32_t python_line_at(enum python_position format, struct cursor table, uint32_t first_line,
                        int32_t offset);
