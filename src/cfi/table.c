// Binary search for an FDE.
#include "cfi/table.h"

#include "base/macros.h"
#include "walk/arch.h"

enum {
    HEADER_VERSION = 1,
    HEADER_PAIR_SIZE = 2 * sizeof(int32_t),
    MAX_EMPTY_NEIGHBOURS = 8,
    STARTUP_MAX_SIZE = 256,
    STARTUP_MAX_CALL_DISTANCE = 16 << 20,
};

bool cfi_table_read_header(struct cfi_table *table, struct cursor header, uint64_t addr)
{
    const struct cfi_section section = { .bytes = header, .addr = addr };
    uint8_t version = cursor_u8(&header);
    uint8_t section_encoding = cursor_u8(&header);
    uint8_t count_encoding = cursor_u8(&header);
    uint8_t pair_encoding = cursor_u8(&header);
    uint64_t section_addr = cfi_read_pointer(&section, &header, section_encoding);
    uint64_t count = cfi_read_pointer(&section, &header, count_encoding);
    if (header.failed || version != HEADER_VERSION ||
        pair_encoding != (CFI_POINTER_DATA_RELATIVE | CFI_POINTER_S32) ||
        count > cursor_left(&header) / HEADER_PAIR_SIZE)
        return false;

    *table = (struct cfi_table){
        .section.addr = section_addr,
        .count = count,
        .header_pairs = header.at,
        .header_addr = addr,
    };
    return true;
}

static struct cfi_index_entry entry_at(const struct cfi_table *table, size_t position)
{
    if (table->index)
        return table->index[position];
    int32_t pair[2];
    __builtin_memcpy(pair, table->header_pairs + position * HEADER_PAIR_SIZE, HEADER_PAIR_SIZE);
    return (struct cfi_index_entry){ table->header_addr + pair[0],
                                     table->header_addr + pair[1] - table->section.addr };
}

bool cfi_table_find(const struct cfi_table *table, uint64_t addr, struct cfi_fde *fde,
                    uint64_t *gap_end)
{
    size_t low = 0, high = table->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (entry_at(table, middle).start <= addr)
            low = middle + 1;
        else
            high = middle;
    }
    *gap_end = low < table->count ? entry_at(table, low).start : UINT64_MAX;

    // A function with no instructions has an empty FDE, at the address of the next one.
    for (int tries = 0; low > 0 && tries < MAX_EMPTY_NEIGHBOURS; tries++) {
        if (!cfi_read_fde(&table->section, entry_at(table, --low).fde_offset, fde))
            return false;
        if (fde->start != fde->end)
            return fde->start <= addr && addr < fde->end;
    }
    return false;
}

/** The opcode of a call may also be a byte of another instruction, which seldom leads nearby. */
static bool follows_likely_call(uint64_t before)
{
    uint64_t distance;
    return arch_follows_indirect_call(before) ||
           (arch_follows_direct_call(before, STARTUP_MAX_CALL_DISTANCE, &distance) &&
            distance < 2 * STARTUP_MAX_CALL_DISTANCE);
}

uint64_t cfi_table_startup_end(const struct cfi_table *table, uint64_t entry, struct cursor code)
{
    struct cursor start = code;
    struct cfi_fde fde;
    uint64_t gap_end;
    if (!arch_is_startup(cursor_u64(&start)) || cfi_table_find(table, entry, &fde, &gap_end))
        return entry;

    // Ordinary functions without CFI may follow, and their frames must not pass as outermost.
    // So the code ends with its first call, except in the loader, which goes on to the program.
    uint64_t size = 0, before = 0, limit = MIN(gap_end - entry, STARTUP_MAX_SIZE);
    for (uint64_t offset = 1; offset <= limit; offset++) {
        before = before >> 8 | (uint64_t)cursor_u8(&code) << 56;
        if (arch_follows_handover(before))
            return entry + offset;
        if (!size && follows_likely_call(before))
            size = offset;
    }
    return entry + size;
}
