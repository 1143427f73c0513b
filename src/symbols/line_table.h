// The line table of one compilation unit, in DWARF 2 to 5.
//
// libdw's reader is not used, because it sorts the rows of all functions into one list. A linker
// leaves the rows of discarded functions at address 0, from where they reach into live code, and
// after sorting they cannot be told apart. Answering a batch in one pass is also much faster.
#pragma once

#include "symbols/elf_file.h"

struct line_file {
    const char *name;
    uint64_t folder;
};

typedef VEC(struct line_file) line_files;

/** All zeros is the empty table. */
struct line_table {
    line_files folders; // the first is the folder of the compilation
    line_files files;
    struct cursor program;
    const uint8_t *operand_counts; // of the standard opcodes, from 1 on
    uint8_t instruction_size;
    int8_t line_base;
    uint8_t line_range;
    uint8_t opcode_base;
};

/**
 * Reads the header at @p offset in .debug_line. @p folder is the unit's DW_AT_comp_dir, or NULL.
 * If the header is damaged, gives false and the empty table.
 */
bool line_table_init(struct line_table *table, struct elf_file *file, uint64_t offset,
                     const char *folder);

void line_table_deinit(struct line_table *table);

/** The path of one of the table's files, without needless "." and "..". To be freed. */
char *line_table_path(const struct line_table *table, size_t number);

struct line_query {
    uint64_t elf_addr;
    bool is_found;
    uint32_t file;
    uint32_t line; // 0: the instruction belongs to no line
};

/** Answers @p queries, which are sorted. Code below @p code_start counts as discarded. */
void line_table_find(const struct line_table *table, uint64_t code_start,
                     struct line_query *queries, size_t count);
