// Qualifies names from the source files, for the versions whose code does not know its class.
//
// The type of `self` would be easier to come by, but names a subclass for an inherited method.
#pragma once

#include "base/key_set.h"
#include "runtime/python/outline.h"
#include "runtime/runtime.h"

/** All zeros is the empty set. */
struct python_sources {
    struct key_set paths; // by their hashes
    VEC(struct python_outline) outlines;
};

void python_sources_deinit(struct python_sources *sources);

/** Replaces @p name, an allocated string, if the file defines something of that name there. */
void python_sources_qualify(struct python_sources *sources, const struct runtime_process *process,
                            const char *path, uint32_t first_line, char **name);
