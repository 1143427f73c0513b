// Has the running kernel name single addresses. That takes microseconds each, where listing all of
// /proc/kallsyms takes some 50 ms. It needs the privileges of the bpf engine.
#pragma once

#include <stdbool.h>

#include "symbols/symbol.h"

enum { KERNEL_LOOKUP_TEXT_SIZE = 768 }; // a name has up to 512 bytes

/** All zeros is closed. */
struct kernel_lookup {
    bool is_open;
    int program_fd, text_fd;
    char text[KERNEL_LOOKUP_TEXT_SIZE];
};

/** Returns whether it is open. It may have been before. */
bool kernel_lookup_open(struct kernel_lookup *lookup);

/** The name lasts until the next call. */
bool kernel_lookup_find(struct kernel_lookup *lookup, uint64_t addr, struct symbol *out);

void kernel_lookup_deinit(struct kernel_lookup *lookup);
