// Text as V8 has it: a sequence of UTF-16 code units, which positions count.
#pragma once

#include "base/cursor.h"
#include "base/vec.h"

struct v8_characters {
    VEC(uint16_t) units;
};

/** From a string's own bytes: Latin-1 if a character has one, and UTF-16 if it has two. */
struct v8_characters v8_characters_of(struct cursor bytes, uint32_t character_size);

/** As Node decodes a file, without its byte order mark if @p drops_mark. */
struct v8_characters v8_characters_of_utf8(struct cursor bytes, bool drops_mark);

/** As UTF-8, which the caller frees. */
NEVER_NULL char *v8_characters_text(const uint16_t *units, size_t count);

void v8_characters_deinit(struct v8_characters *characters);
