// Questions that several runtimes ask of a file to recognize it.
#pragma once

#include "runtime/runtime.h"

/** The initial bytes of an exported variable, or a function's code. Failed if there is none. */
struct cursor runtime_file_exported(const struct runtime_file *file, const char *name);

bool runtime_file_exports(const struct runtime_file *file, const char *name);
