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

struct reference {
    uint32_t addr; // inside the instruction
    uint32_t target;
};

/** All that looks like a reference in a file's .text. A few of them are chance. */
struct references {
    VEC(struct reference) jumps; // unconditional ones
    VEC(struct reference) uses;  // the target is loaded into a register
};

struct references references_read(const struct runtime_file *file);
void references_deinit(struct references *references);

enum call_kind {
    CALL_DIRECT,
    CALL_IMPORTED, // through the global offset table
    CALL_COMPUTED,
};

/** Looks at the call that ends at @p return_addr. Sets @p target if it is direct. */
enum call_kind references_call_before(const struct runtime_file *file, uint64_t return_addr,
                                      uint64_t *target);

/** The first function that @p function jumps to the start of, or 0. */
uint64_t references_tail_call(const struct runtime_file *file, struct code_range function);

/**
 * A compiler may move a function's unlikely code into a part of its own. Given either part, finds
 * the other: the one that it jumps to and that jumps back. Empty if there is none.
 */
struct code_range references_other_part(const struct runtime_file *file, struct code_range part);
