// Names as JavaScript's users know them. The caller frees each result.
#pragma once

#include "base/alloc.h"

/** `Parser.parse`. @p class_name may be NULL. @p start is the function's position in its source. */
NEVER_NULL char *v8_function_name(const char *name, const char *inferred_name,
                                  const char *class_name, int start);

/** `Parser.<static_initializer>`, or NULL unless @p name is that of the class of such a @p kind. */
char *v8_initializer_name(const char *name, unsigned kind);

/** `wasm-function[7]`, as in V8's stack traces, or NULL unless WebAssembly exports the function. */
char *v8_wasm_export_name(const char *name, const char *path);

/** `Array.prototype.sort`, from the function's @p name and V8's name for its code, if they agree.
 */
NEVER_NULL char *v8_builtin_name(const char *name, const char *code_name);
