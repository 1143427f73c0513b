// The pieces of code that the reader has described for one process, by their keys.
#pragma once

#include "base/cursor.h"
#include "base/key_set.h"
#include "runtime/python/layout.h"

struct python_code {
    char *name, *file; // UTF-8; NULL until they have arrived
    uint32_t first_line;
    bool is_qualified; // nothing more can be learnt of the name
    bool has_lines;
    VEC(uint8_t) lines;

    // A frame mostly stands where it stood in the last sample.
    int32_t last_offset;
    uint32_t last_line; // 0: there is no such memory
};

/** All zeros is the empty set. */
struct python_codes {
    struct key_set keys;
    VEC(struct python_code) codes; // by the rows of `keys`
    uint32_t described;            // the row that further parts belong to, plus one
};

void python_codes_deinit(struct python_codes *codes);

/** Takes in an item that is part of a description. Names that are known stay as they are. */
void python_codes_learn(struct python_codes *codes, const struct capture_item *item,
                        struct cursor bytes);

/** NULL unless the code's name and file are known. Lasts until the next python_codes_learn(). */
struct python_code *python_codes_find(struct python_codes *codes, uint64_t key);

/** The line at an offset into the bytecode, or 0. */
uint32_t python_code_line(struct python_code *code, enum python_position format, int32_t offset);

/** Converts a str's characters of @p width bytes. NULL if that is not one of CPython's widths. */
char *python_text_to_utf8(struct cursor characters, uint32_t width);
