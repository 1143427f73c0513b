// Finds Go's table of functions in an ELF file.
#pragma once

#include "cfi/go_table.h"
#include "symbols/elf_file.h"

/** Whether Go's linker had a part in the file. */
bool go_file_is_go(struct elf_file *file);

/** @p out borrows from @p file, and has the file's own addresses. */
enum go_table_status go_file_find_table(struct elf_file *file, struct go_table *out);
