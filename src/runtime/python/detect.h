// Recognizes a file that holds CPython, and learns what the file alone can tell.
#pragma once

#include "runtime/python/landmarks.h"
#include "runtime/python/releases.h"

/** Addresses are the file's own. */
struct python_facts {
    char version[32];    // as in "3.13.1t"
    const char *problem; // why its frames cannot be read, as a clause; if set, the rest is not

    const struct python_release *release;
    struct python_layout layout; // the release's, corrected by what the file says of itself
    uint64_t runtime_addr, code_type_addr;
    struct python_landmarks landmarks;
};

/** Returns a struct python_facts, or NULL. */
void *python_detect(const struct runtime_file *file);
