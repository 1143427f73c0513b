// The function symbols of one module, gathered from all of its files.
#pragma once

#include "symbols/elf_file.h"
#include "symbols/symbol.h"
#include "symbols/unwind_tables.h"

struct symbol_entry {
    const char *name;
    uint64_t addr;
    uint64_t size;  // 0: the symbol does not say
    uint64_t reach; // the highest end of this entry and all before it
    uint64_t limit; // without a size: the end of its section, later of what it is known to cover
    bool is_function : 1; // otherwise a label with no type
    bool is_indirect : 1; // its code only chooses which function the name stands for
    bool is_exported : 1;
    bool is_obsolete : 1;
    bool is_weak : 1;
    bool has_final_limit : 1;
};

/** All zeros is the empty table. Add files, sort once, then find. */
struct symbol_table {
    VEC(struct symbol_entry) entries;
};

/** Adds .symtab and .dynsym. @p file must outlive the table. False if either is damaged. */
bool symbol_table_add(struct symbol_table *table, struct elf_file *file);

void symbol_table_sort(struct symbol_table *table);

/** Finds the innermost symbol whose stated size covers @p elf_addr. */
bool symbol_table_find(const struct symbol_table *table, uint64_t elf_addr, struct symbol *out);

/**
 * For an address that symbol_table_find() does not know: finds a symbol without a size that is
 * certain to cover it.
 */
bool symbol_table_find_unsized(struct symbol_table *table, struct unwind_tables *unwind,
                               uint64_t elf_addr, struct symbol *out);

/** The name of the indirect function that the code at @p resolver_addr chooses, or NULL. */
const char *symbol_table_find_indirect(const struct symbol_table *table, uint64_t resolver_addr);

void symbol_table_deinit(struct symbol_table *table);
