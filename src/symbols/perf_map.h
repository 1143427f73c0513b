// Parses a perf map, which has a line "START SIZE name" for each piece of compiled code.
#pragma once

#include "base/cursor.h"
#include "symbols/jit_table.h"

/** All zeros is the state at the start of a file. */
struct perf_map {
    uint64_t bad_lines;
    bool is_in_long_line; // whose beginning has been taken
};

/**
 * Adds the whole lines at the start of @p bytes to @p table, and returns their size.
 *
 * The format has no times, so each line gets @p time_ns. A last line that has no end counts only if
 * @p is_final.
 */
size_t perf_map_parse(struct perf_map *map, struct cursor bytes, bool is_final, uint64_t time_ns,
                      struct jit_table *table);
