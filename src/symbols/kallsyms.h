// The kernel's list of symbols, with those of its modules and BPF programs.
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "base/vec.h"
#include "symbols/bpf_functions.h"
#include "symbols/symbol.h"

struct kallsyms_entry {
    uint64_t addr;
    uint32_t name;  // an offset in the text; 0: it is not a function
    uint32_t owner; // the offset of "[module]", or of "" for the kernel itself
};

/** All zeros is the empty list. */
struct kallsyms {
    VEC(char) text;
    VEC(struct kallsyms_entry) entries; // sorted by address
    struct bpf_functions bpf;
};

/** Reads as much of a list in the format of /proc/kallsyms as the given addresses need. */
struct cairn_error *kallsyms_read(struct kallsyms *list, const char *path, uint64_t lowest_addr,
                                  uint64_t highest_addr);

/** Reads such a list as far as the symbol @p name. 0 if it is not there, or hidden. */
uint64_t kallsyms_address_of(const char *path, const char *name);

/** Whether the list has all between these addresses, and that is the kernel's own and so stays. */
bool kallsyms_is_built_in(const struct kallsyms *list, uint64_t lowest_addr, uint64_t highest_addr);

bool kallsyms_find(struct kallsyms *list, uint64_t addr, struct symbol *out);

void kallsyms_deinit(struct kallsyms *list);
