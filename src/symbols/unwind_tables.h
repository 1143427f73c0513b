// All the CFI of an ELF file: Go's table, its .eh_frame, and where those are silent, a
// .debug_frame. Addresses are the file's own. Malformed tables cost only their rules.
#pragma once

#include "cfi/rules.h"
#include "symbols/elf_file.h"

struct unwind_tables;

/** Borrows @p file, and @p debug_file if that is not NULL. Takes constant time for most files. */
struct unwind_tables *unwind_tables_create(struct elf_file *file, struct elf_file *debug_file);
void unwind_tables_destroy(struct unwind_tables *tables);
DEFINE_SCOPED(unwind_tables)

/** Gives the bounds of the FDE that covers @p elf_addr. */
bool unwind_tables_function(struct unwind_tables *tables, uint64_t elf_addr, uint64_t *start,
                            uint64_t *end);

/** As cfi_find_rule(). Fastest when addresses come in ascending order. */
uint64_t unwind_tables_find_rule(struct unwind_tables *tables, uint64_t elf_addr,
                                 struct walk_rule *rule);

/** Whether @p elf_addr is in Go code, whose callers may be on another stack. */
bool unwind_tables_is_go(const struct unwind_tables *tables, uint64_t elf_addr);

/** As env_apply_cfi(). */
enum walk_end unwind_tables_apply(struct unwind_tables *tables, uint64_t elf_addr,
                                  const struct cfi_frame *frame, struct walk_regs *caller);

/** Whether there is CFI that a process cannot find in its own memory. */
bool unwind_tables_exceed_memory(struct unwind_tables *tables);
