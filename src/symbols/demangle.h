// Demangling of C++ and Rust symbols.
#pragma once

#include <stdbool.h>

/** Whether @p symbol has the prefix of a mangling that demangle() knows. */
bool symbol_is_mangled(const char *symbol);

/**
 * Returns the qualified name, without parameters, return type, ABI tags or hash, to be freed.
 * Gives NULL if @p symbol is not mangled, is malformed, or would expand beyond reason.
 */
char *demangle(const char *symbol);

/** Turns "f[abi:cxx11](int) const::Local::g" into "f::Local::g", in place. */
void demangle_trim_cpp(char *name);
