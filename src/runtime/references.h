// Finds references in machine code by their bytes. Unlike runtime/code.h it is quick enough for a
// whole file, and needs no library.
#pragma once

#include "runtime/runtime.h"

struct code_range {
    uint64_t start, end;
};

static inline bool code_range_holds(struct code_range range, uint64_t addr)
{
    return range.start <= addr && addr < range.end;
}

/**
 * The first address in .text, from @p least on, at which an instruction appears to load @p target
 * into a register, or 0.
 */
uint64_t references_find_use(const struct runtime_file *file, uint64_t target, uint64_t least);

/**
 * A compiler may move a function's unlikely code into a part of its own. Given either part, finds
 * the other: the one that it jumps to and that jumps back. Empty if there is none.
 */
struct code_range references_other_part(const struct runtime_file *file, struct code_range part);
