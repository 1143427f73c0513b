// The procedure linkage table: which function each of a module's stubs leads to.
#pragma once

#include "symbols/symbol_table.h"

struct plt_section {
    uint64_t addr;
    uint64_t size;
};

struct plt_slot {
    uint64_t addr;
    const char *name;
};

struct plt {
    struct elf_file *file;
    const struct symbol_table *symbols;
    VEC(struct plt_section) sections;
    VEC(struct plt_slot) slots; // sorted; read when the first stub is asked for
    bool has_read_slots;
    Elf_Data *lazy_relocations;
};

/** Borrows @p file, and @p symbols, which name the functions that are chosen at run time. */
void plt_init(struct plt *plt, struct elf_file *file, const struct symbol_table *symbols);

/** Finds the stub at @p elf_addr. The name in @p out is that of the function it leads to. */
bool plt_find(struct plt *plt, uint64_t elf_addr, struct symbol *out);

/** Accepts all zeros, as plt_find() does. */
void plt_deinit(struct plt *plt);
