// Allocation for the command-line tool, which ends with a message when memory runs out. A size
// that comes from input is checked against a limit first. libcairn never uses these.
#pragma once

#include <stdarg.h>
#include <stddef.h>

#include "base/macros.h"

#define NEVER_NULL __attribute__((returns_nonnull, warn_unused_result))

/** Ends the process, for when a library has run out of memory. */
_Noreturn void alloc_fail(void);

/** Allocates zeroed memory. */
NEVER_NULL void *alloc_zeroed(size_t count, size_t size);
NEVER_NULL void *alloc_resize(void *memory, size_t count, size_t size);
NEVER_NULL char *alloc_string(const char *text);
NEVER_NULL PRINTF_LIKE(1) char *alloc_format(const char *format, ...);
NEVER_NULL char *alloc_vformat(const char *format, va_list args);
