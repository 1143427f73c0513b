// Which built-in function a piece of machine code works for, in an extension module or in the
// interpreter itself. Addresses are the file's own.
#pragma once

#include "base/key_set.h"
#include "runtime/python/builtins.h"
#include "runtime/references.h"

struct python_extension {
    struct runtime_file file;
    struct python_builtins builtins;
    struct references references;
    struct key_set pointed_at; // code whose address is in the file's data or in a register
    struct key_set exported;
};

/** Accepts any file. One that has no built-in functions gives no names. */
struct python_extension python_extension_read(const struct runtime_file *file,
                                              const struct python_release *release);
void python_extension_deinit(struct python_extension *extension);

/** The name of the built-in function that starts at an address, or has a part that does. */
const char *python_extension_name(const struct python_extension *extension, uint64_t start);

/**
 * The name of the built-in function whose tail calls lead to the function at @p start, provided
 * that a call through a pointer can get there in no other way. Otherwise NULL.
 */
const char *python_extension_tail_caller(const struct python_extension *extension, uint64_t start);
