// The files of Dart's own making: programs that carry a snapshot, and the VM's list of symbols.
#pragma once

#include "symbols/elf_file.h"
#include "symbols/symbol_table.h"

/** Where `dart compile exe` has appended a snapshot to the runtime in @p program, or 0. */
uint64_t dart_embedded_offset(const struct elf_file *program);

/** A copy of that snapshot, which is an ELF file of its own. */
MUST_USE struct cairn_error *dart_embedded_open(const struct elf_file *program,
                                                struct elf_file **out);

/** Whether @p file holds Dart code that was compiled ahead of time. */
bool dart_file_is_snapshot(struct elf_file *file);

/**
 * Adds the symbols in @p list, the contents of a file such as dartvm.sym, to those that @p code has
 * put in @p table. The bytes must outlive the table. False, having added none, if the list is
 * damaged or is another build's.
 */
bool dart_symbols_add(struct symbol_table *table, const struct elf_file *code, struct cursor list);

/** Reads the list beside the program at @p path, to be freed. NULL if there is none. */
void *dart_symbols_read(const struct root *root, const char *path, size_t *size);
