// Builds a section of CFI in memory, and a frame to evaluate it on.
#pragma once

#include <dwarf.h>

#include "buffer/record.h"
#include "cfi/rules.h"
#include "unit.h"

/** A cursor over the listed bytes, which lasts to the end of the enclosing block. */
#define BYTES(...)                                                                                 \
    cursor_over((const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ }))

enum { TINY_SECTION_ADDR = 0x2000, TINY_MAX_FUNCTIONS = 8 };

/** All zeros is an .eh_frame with no augmentation, whose CIE has the usual program. */
struct tiny_format {
    const char *augmentation; // of the letters z, P, L, R and S, or any other without data
    uint8_t pointer_encoding; // with an R
    uint8_t version;          // 0: 1
    uint8_t code_alignment;   // 0: 1
    bool is_debug_frame, is_64_bit;
};

struct tiny_table {
    struct cfi_table table;
    struct tiny_format format;
    uint8_t bytes[1024];
    size_t size;
    struct cfi_index_entry index[TINY_MAX_FUNCTIONS];
};

/** Begins with a CIE that says: the CFA is rsp + 8, and the return address is below it. */
void tiny_table_init(struct tiny_table *tiny, struct tiny_format format);

/** Adds an FDE. They must come in the order of their addresses. */
void tiny_table_add(struct tiny_table *tiny, uint64_t start, uint64_t size, struct cursor program);

/** Register n holds TINY_REGISTER(n), and each address below 4 GiB holds TINY_WORD of itself. */
extern const struct cfi_frame tiny_frame;
#define TINY_REGISTER(reg) (0x10000ULL * ((reg) + 1))
#define TINY_WORD(addr) ((addr) + 0x1122334400000000)
