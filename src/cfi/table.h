// Finds the FDE for an address, through .eh_frame_hdr or an index that the caller has built.
#pragma once

#include "cfi/entry.h"

struct cfi_index_entry {
    uint64_t start;
    uint64_t fde_offset;
};

/** All zeros is a table that covers nothing. */
struct cfi_table {
    struct cfi_section section;
    size_t count;
    const struct cfi_index_entry *index; // sorted; if NULL, the header's pairs are used
    const uint8_t *header_pairs;
    uint64_t header_addr;
};

/**
 * Sets up @p table from the .eh_frame_hdr that is loaded at @p addr. That gives section.addr; the
 * caller then supplies section.bytes. False if the header is malformed or has no search table.
 */
bool cfi_table_read_header(struct cfi_table *table, struct cursor header, uint64_t addr);

/** If no FDE covers @p addr, gives the start of the next one, or UINT64_MAX, in @p gap_end. */
bool cfi_table_find(const struct cfi_table *table, uint64_t addr, struct cfi_fde *fde,
                    uint64_t *gap_end);

/**
 * Where the start-up code at a file's @p entry ends, if it has no CFI; otherwise @p entry. Nothing
 * calls that code, so its frame is the outermost. Old linkers give libraries a meaningless entry,
 * hence the look at its @p code.
 */
uint64_t cfi_table_startup_end(const struct cfi_table *table, uint64_t entry, struct cursor code);
