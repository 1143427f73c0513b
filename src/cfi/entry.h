// The entries of .eh_frame and .debug_frame. Like all of this layer, it is async-signal-safe and
// treats its input as untrusted.
#pragma once

#include "base/cursor.h"

struct cfi_section {
    struct cursor bytes; // may run on past the last entry of an .eh_frame
    uint64_t addr;       // of its first byte, in the address space of the code that it describes
    bool is_debug_frame;
};

/** A frame description entry, with what it takes from its common information entry. */
struct cfi_fde {
    uint64_t start, end;
    struct cursor initial_program, program;
    uint64_t code_alignment;
    int64_t data_alignment;
    uint64_t return_register;
    uint8_t pointer_encoding;
    bool is_signal_frame;
};

/** The DW_EH_PE_* encodings of pointers. */
enum {
    CFI_POINTER_NATIVE = 0x00,
    CFI_POINTER_ULEB = 0x01,
    CFI_POINTER_U16 = 0x02,
    CFI_POINTER_U32 = 0x03,
    CFI_POINTER_U64 = 0x04,
    CFI_POINTER_SLEB = 0x09,
    CFI_POINTER_S16 = 0x0a,
    CFI_POINTER_S32 = 0x0b,
    CFI_POINTER_S64 = 0x0c,
    CFI_POINTER_FORMAT_MASK = 0x0f,
    CFI_POINTER_PC_RELATIVE = 0x10,
    CFI_POINTER_DATA_RELATIVE = 0x30,
    CFI_POINTER_BASE_MASK = 0x70,
};

/** Reads a pointer at @p cursor, which is inside @p section. An unknown encoding fails it. */
uint64_t cfi_read_pointer(const struct cfi_section *section, struct cursor *cursor,
                          uint8_t encoding);

/** False if the entry at @p offset is not a well-formed FDE. */
bool cfi_read_fde(const struct cfi_section *section, uint64_t offset, struct cfi_fde *out);

/** Moves @p offset to the next entry. False at the end of the section. */
bool cfi_next_entry(const struct cfi_section *section, uint64_t *offset);
