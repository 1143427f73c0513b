// Which function an address of an ELF module is in, going by its symbols, its stubs and its CFI.
#pragma once

#include "symbols/batch.h"
#include "symbols/module_files.h"

struct code_map;

/** Borrows both arguments. A damaged symbol table gets a note in the batch's profile. */
struct code_map *code_map_create(const struct batch *batch, const struct module_files *files);

void code_map_destroy(struct code_map *map);
DEFINE_SCOPED(code_map)

/** Always has an answer: code without a symbol is flagged FUNCTION_UNNAMED. */
struct code code_map_find(struct code_map *map, uint64_t elf_addr);
