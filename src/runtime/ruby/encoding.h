// Converts Ruby's strings, each of which has an encoding of its own, to UTF-8.
#pragma once

#include "base/alloc.h"
#include "base/cursor.h"

/**
 * Copies @p bytes as a string, converted from the encoding with this index. They stay as they are
 * if the C library cannot convert them, and outputs then escape what is not UTF-8. The caller
 * frees the result.
 */
NEVER_NULL char *ruby_text_to_utf8(struct cursor bytes, uint32_t encoding);
