// Names for locations in the running kernel.
#pragma once

#include <pthread.h>

#include "symbols/batch.h"
#include "symbols/kallsyms.h"
#include "symbols/kernel_lookup.h"

/** All zeros wants nothing. Call _want() for each batch, _start() once, then _resolve(). */
struct kernel_symbols {
    uint64_t lowest_addr, highest_addr;
    bool is_wanted;
    bool is_reading; // the reader owns `list` and `failure` until it is joined
    pthread_t reader;
    struct kallsyms list;
    struct kernel_lookup lookup; // If it is open, no list is needed.
    struct cairn_error *failure;

    // If not 0, the list serves profile after profile. What it says of modules and BPF programs,
    // which come and go, is believed for this long.
    uint64_t lifetime_ns;
    uint64_t read_ns;
};

/** Announces a batch, which is not empty. */
void kernel_symbols_want(struct kernel_symbols *symbols, const struct batch *batch);

/** Begins to read the kernel's symbols in the background, if any are wanted. */
void kernel_symbols_start(struct kernel_symbols *symbols, const struct profile *profile);

/** Waits for the symbols, and resolves every entry of @p batch. */
void kernel_symbols_resolve(struct kernel_symbols *symbols, const struct batch *batch);

void kernel_symbols_deinit(struct kernel_symbols *symbols);
