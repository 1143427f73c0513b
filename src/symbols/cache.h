// What the symbolizer remembers from one profile to the next, within bounds of size and time.
#pragma once

#include "symbols/batch.h"
#include "symbols/kernel.h"
#include "symbols/module_files.h"

struct symbols_cache;

struct symbols_limits {
    uint64_t lifetime_ns; // What goes unused for one or two of these is forgotten.

    // Of compressed debug information, in unpacked bytes:
    size_t unpacked_size; // the most to keep. A module that has more is named by its symbols alone.
    size_t min_kept_size; // A module that has less is closed after each use.
};

struct symbols_cache *symbols_cache_create(struct symbols_limits limits);
void symbols_cache_destroy(struct symbols_cache *cache);
DEFINE_SCOPED(symbols_cache)

// The rest is for symbols_resolve().

/** Resolves the entries that are known, and takes them out of @p batch. */
void symbols_cache_recall(struct symbols_cache *cache, struct batch *batch);

/** Learns the entries of a batch, which are resolved. */
void symbols_cache_learn(struct symbols_cache *cache, const struct batch *batch);

/** Like module_files_init(). The files are the cache's, and last until its next call. */
struct module_files *symbols_cache_files(struct symbols_cache *cache, const struct batch *batch,
                                         const struct elf_file *borrowed);

/** Whether the debug information of @p file is small enough to be read. */
bool symbols_cache_affords(const struct symbols_cache *cache, struct elf_file *file);

struct kernel_symbols *symbols_cache_kernel(struct symbols_cache *cache);

/** Forgets what is too old or too much. */
void symbols_cache_trim(struct symbols_cache *cache);
