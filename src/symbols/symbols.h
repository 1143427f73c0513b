// Gives names, files, lines and inlined calls to the locations of a profile.
#pragma once

#include "profile/profile.h"
#include "symbols/elf_file.h"

struct symbols_cache;

struct symbols_source {
    /**
     * Lends the file that was opened for a module while it ran, or returns NULL. Without one, the
     * module's path is tried, and used only if it still holds the same file. May be NULL.
     */
    struct elf_file *(*borrow_file)(void *context, uint32_t module);
    void *context;
    struct symbols_cache *cache; // for one that resolves again and again; may be NULL
};

/**
 * Resolves every location of machine code that is not resolved yet, each address once.
 *
 * Cannot fail: an address without a symbol is named by its module and an offset, and a module
 * that cannot be read gets a note in the profile. @p source may be NULL.
 */
void symbols_resolve(struct profile *profile, const struct symbols_source *source);
