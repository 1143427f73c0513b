// The formats are described in CPython's Objects/lnotab_notes.txt and Objects/locations.md.
#include "runtime/python/lines.h"

/** 3.9: pairs of steps, in the bytecode and in lines. The last line lasts to the end. */
static int64_t line_by_steps(struct cursor table, int64_t line, int64_t offset)
{
    while (cursor_left(&table) >= 2) {
        offset -= cursor_u8(&table);
        if (offset < 0)
            break;
        line += (int8_t)cursor_u8(&table);
    }
    return line;
}

/** 3.10: pairs of the size of a range and the step to its line. */
static int64_t line_by_ranges(struct cursor table, int64_t line, int64_t offset)
{
    enum { NO_LINE = 0x80 };

    while (cursor_left(&table) >= 2) {
        offset -= cursor_u8(&table);
        uint8_t step = cursor_u8(&table);
        if (step != NO_LINE)
            line += (int8_t)step;
        if (offset < 0)
            return step == NO_LINE ? 0 : line;
    }
    return 0;
}

/** Six bits a byte, lowest first, with the sign in the lowest bit. */
static int64_t read_signed(struct cursor *table)
{
    enum { BITS = 6, HAS_MORE = 1 << BITS };

    uint64_t value = 0;
    for (unsigned shift = 0, byte = HAS_MORE; (byte & HAS_MORE) && shift < 32; shift += BITS) {
        byte = cursor_u8(table);
        value |= (uint64_t)(byte & (HAS_MORE - 1)) << shift;
    }
    return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/** From 3.11 on: entries of several kinds. Only an entry's first byte has its top bit set. */
static int64_t line_by_locations(struct cursor table, int64_t line, int64_t offset)
{
    enum { FIRST_BYTE = 0x80, UNIT_SIZE = 2 };
    enum { KIND_SAME_LINE = 10, KIND_NO_COLUMNS = 13, KIND_LONG = 14, KIND_NO_LINE = 15 };

    while (cursor_left(&table)) {
        uint8_t byte = cursor_u8(&table);
        if (!(byte & FIRST_BYTE))
            continue;
        unsigned kind = byte >> 3 & 15;
        if (kind == KIND_NO_COLUMNS || kind == KIND_LONG)
            line += read_signed(&table);
        else if (kind > KIND_SAME_LINE && kind != KIND_NO_LINE)
            line += kind - KIND_SAME_LINE;
        offset -= ((byte & 7) + 1) * UNIT_SIZE;
        if (offset < 0)
            return kind == KIND_NO_LINE || table.failed ? 0 : line;
    }
    return 0;
}

uint32_t python_line_at(enum python_position format, struct cursor table, uint32_t first_line,
                        int32_t offset)
{
    if (offset < 0) // The frame has yet to begin, unless its position is stale.
        return offset >= -2 ? first_line : 0;
    int64_t line = format == PYTHON_POSITION_BYTES   ? line_by_steps(table, first_line, offset)
                   : format == PYTHON_POSITION_UNITS ? line_by_ranges(table, first_line, offset)
                                                     : line_by_locations(table, first_line, offset);
    return line > 0 && line <= INT32_MAX ? line : 0;
}
