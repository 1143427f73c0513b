// Runs an FDE's program, which describes a table with one row for each range of instructions.
#pragma once

#include "cfi/table.h"
#include "walk/arch.h"

enum cfi_how {
    CFI_UNCHANGED,
    CFI_UNDEFINED,
    CFI_AT_OFFSET,     // saved at CFA + value
    CFI_IS_OFFSET,     // is CFA + value
    CFI_IN_REGISTER,   // the value is a register's number
    CFI_AT_EXPRESSION, // the value is the expression's offset in the section
    CFI_IS_EXPRESSION,
};

struct cfi_recipe {
    int32_t value;
    uint8_t how;
};

struct cfi_row {
    struct cfi_recipe cfa; // CFI_IN_REGISTER, plus cfa_offset; or CFI_IS_EXPRESSION
    int64_t cfa_offset;
    struct cfi_recipe registers[ARCH_REG_COUNT]; // the return address is under ARCH_REG_PC
};

enum { CFI_MAX_REMEMBERED = 8 };

/** All zeros is a reader that is nowhere yet. */
struct cfi_reader {
    // The result of the last successful seek.
    const struct cfi_section *section;
    struct cfi_fde fde;
    struct cfi_row row;
    uint64_t row_start, row_end;

    struct cursor program;
    struct cfi_row initial;
    struct cfi_row remembered[CFI_MAX_REMEMBERED];
    unsigned remembered_count;
};

/**
 * Finds the row for @p addr. Going forward within a function carries on from the last seek.
 * If there is no row, or a malformed one, reader->row_end says where the next may begin.
 */
bool cfi_reader_seek(struct cfi_reader *reader, const struct cfi_table *table, uint64_t addr);

/** The code of a recipe that is an expression. */
struct cursor cfi_reader_expression(const struct cfi_reader *reader, struct cfi_recipe recipe);
