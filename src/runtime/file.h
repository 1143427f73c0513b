// Questions that several runtimes ask of a file to recognize it.
#pragma once

#include "runtime/runtime.h"

/** The initial bytes of an exported variable, or a function's code. Failed if there is none. */
struct cursor runtime_file_exported(const struct runtime_file *file, const char *name);

/** The address of an exported symbol, or 0. */
uint64_t runtime_file_address(const struct runtime_file *file, const char *name);

bool runtime_file_exports(const struct runtime_file *file, const char *name);
