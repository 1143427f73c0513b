// Looks symbols up in the files of modules, where libelf cannot be had: the library links libc
// alone, and a crashing program cannot allocate. Async-signal-safe.
#pragma once

#include "base/cursor.h"
#include "buffer/trace.h"

/** All zeros is the initial state. It keeps the last few files mapped, and the last few answers. */
struct file_symbols {
    struct symbol_file {
        uint64_t key; // 0: unused
        struct cursor bytes, symbols, names;
        bool is_mapped;
    } files[8];
    unsigned opened_count;
    struct symbol_answer {
        uint64_t key, elf_addr, start;
        const char *name;
    } answers[64];
};

/** The name of the function at @p elf_addr, and its start; or NULL. Valid until the next call. */
const char *file_symbols_find(struct file_symbols *symbols, const struct trace_module *module,
                              uint64_t elf_addr, uint64_t *start);

/** Leaves the initial state. */
void file_symbols_close(struct file_symbols *symbols);
