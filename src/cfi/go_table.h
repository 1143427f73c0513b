// The table that Go's runtime keeps about its own functions, .gopclntab, in Go 1.18 and later.
// Async-signal-safe. The bytes are untrusted; addresses are those that the image's pointers use.
#pragma once

#include "base/cursor.h"

/** A module, in a file or in memory. */
struct go_image {
    const void *context;

    /** The bytes from an address to the end of its segment. */
    struct cursor (*bytes_at)(const void *context, uint64_t addr);
};

/** All zeros is a table that covers nothing. */
struct go_table {
    uint32_t magic;
    uint32_t count; // of functions
    uint64_t text_addr;
    struct cursor text, names, units, files, values, functions, function_data;
    uint16_t goroutine_offset; // of m.curg, or 0; see go_rules_prepare()
};

enum go_table_status { GO_TABLE_FOUND, GO_TABLE_ABSENT, GO_TABLE_UNKNOWN_VERSION };

/** Searches @p data, which is relocated, for the runtime's description of the module. */
enum go_table_status go_table_find(const struct go_image *image, struct cursor data,
                                   struct go_table *out);

enum go_function_flags {
    GO_FUNCTION_OUTERMOST = 1 << 0, // TOPFRAME
    GO_FUNCTION_SETS_SP = 1 << 1,   // SPWRITE: frame_sizes does not tell all
};

struct go_function {
    uint64_t start, end;
    uint32_t name;
    uint32_t frame_sizes, files, lines, inlined_calls; // for go_table_value()
    uint32_t unit;
    uint32_t inline_tree; // in function_data
    uint32_t first_line;  // 0 before Go 1.20
    uint8_t role;         // funcID, whose numbers vary
    uint8_t flags;
};

/** False if the record is damaged. */
bool go_table_function_at(const struct go_table *table, uint32_t index, struct go_function *out);

/**
 * If no function covers @p addr, out->end is a higher address up to which none does, and
 * out->start is 0 unless the reason is a damaged record.
 */
bool go_table_function(const struct go_table *table, uint64_t addr, struct go_function *out);

/** Looks @p addr up in a table of a function. The value holds up to @p end, which may be NULL. */
bool go_table_value(const struct go_table *table, const struct go_function *function,
                    uint32_t values, uint64_t addr, int32_t *value, uint64_t *end);

/** The function's machine code. */
struct cursor go_table_code(const struct go_table *table, const struct go_function *function);

/** NULL if there is no such name. */
const char *go_table_name(const struct go_table *table, uint32_t name);

/** The source file of the instruction at @p addr, or NULL. */
const char *go_table_file(const struct go_table *table, const struct go_function *function,
                          uint64_t addr);

struct go_inlined_call {
    uint32_t name;
    uint32_t first_line; // of the callee; 0 before Go 1.20
    uint8_t role;
    uint64_t call_addr; // an instruction that has the call's file and line
};

/** @p index is a value of function->inlined_calls. False if the entry is damaged. */
bool go_table_inlined_call(const struct go_table *table, const struct go_function *function,
                           uint32_t index, struct go_inlined_call *out);
