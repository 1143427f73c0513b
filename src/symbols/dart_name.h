// Names the functions in the Dart VM's perf map as its ahead-of-time compiler does.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { DART_OPTIMIZED_MARK = '*' };

/** Whether the map has a function of this name, with or without the mark. */
typedef bool dart_name_test(void *context, const char *name, size_t size);

/** Makes "_Future.then" of "*dart.async__Future@5048458_then". The caller frees the result. */
char *dart_name_create(const char *raw, dart_name_test *is_known, void *context);

/** The enum function_flags for such a name, or for one in a snapshot. */
uint32_t dart_name_flags(const char *name);
