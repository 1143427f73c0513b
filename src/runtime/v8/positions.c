// After V8's SourcePositionTableIterator, BytecodeOffsetIterator, MaglevSafepointTable and
// RelocIterator.
#include "runtime/v8/positions.h"

#include "base/search.h"

enum {
    FUNCTION_ENTRY = -1, // the offset of the bytecode before the first
    OPERAND_WIDTHS = 3,  // the bytecodes 0 and 1 are prefixes that choose the wider two
};

struct v8_position v8_position_of(uint64_t bits)
{
    bool is_external = bits & 1; // in a file of V8's own source
    return (struct v8_position){ is_external ? -1 : (int32_t)(bits >> 1 & 0x3fffffff) - 1,
                                 (int32_t)(bits >> 31 & 0xffff) - 1 };
}

static int64_t read_zigzag(struct cursor *bytes)
{
    uint64_t value = cursor_uleb(bytes);
    return (int64_t)(value >> 1 ^ -(value & 1));
}

struct v8_positions v8_positions_parse(struct v8_table table)
{
    struct v8_positions positions = { 0 };
    int64_t offset = FUNCTION_ENTRY;
    for (uint64_t bits = 0; cursor_left(&table.bytes);) {
        int64_t step = read_zigzag(&table.bytes); // Its sign tells statements from expressions.
        bits += read_zigzag(&table.bytes);
        step = step < 0 ? ~step : step;
        if (table.bytes.failed || step > INT32_MAX)
            break;
        offset += step;
        vec_push(&positions.rows, (struct v8_position_row){ offset, v8_position_of(bits) });
    }
    if (table.is_cut)
        v8_positions_end(&positions, offset);
    return positions;
}

/** Steps over one instruction. */
static bool skip_bytecode(struct cursor *bytecode, struct cursor sizes)
{
    size_t count = cursor_left(&sizes) / OPERAND_WIDTHS, width = 0;
    uint8_t opcode = cursor_u8(bytecode);
    if (opcode < OPERAND_WIDTHS - 1) {
        width = opcode + 1;
        opcode = cursor_u8(bytecode);
    }
    return opcode < count && !bytecode->failed &&
           cursor_take(bytecode, sizes.at[width * count + opcode] - 1);
}

struct v8_positions v8_positions_of_baseline(struct v8_table positions, struct cursor bytecode,
                                             struct cursor offsets, struct cursor sizes)
{
    struct v8_positions of_bytecode = v8_positions_parse(positions), of_code = { 0 };
    const uint8_t *first = bytecode.at;
    int64_t code_offset = 0, bytecode_offset = FUNCTION_ENTRY;
    do {
        struct v8_position position = v8_positions_find(&of_bytecode, bytecode_offset);
        size_t count = of_code.rows.count;
        if (!count || of_code.rows.items[count - 1].position.source != position.source)
            vec_push(&of_code.rows, (struct v8_position_row){ code_offset, position });
        code_offset += (uint32_t)cursor_uleb(&offsets);
        bytecode_offset = bytecode.at - first;
    } while (cursor_left(&offsets) && skip_bytecode(&bytecode, sizes));
    v8_positions_end(&of_code, code_offset);
    v8_positions_deinit(&of_bytecode);
    return of_code;
}

/** Relocations are written backwards, and so are the bytes of their numbers. */
static int32_t read_backwards(const uint8_t *first)
{
    return (int32_t)(first[0] | first[-1] << 8 | first[-2] << 16 | (uint32_t)first[-3] << 24);
}

/**
 * Each point has four records in a row, with consecutive modes and at one pc: the position in the
 * script, the inlining, a reason and its index. A record is a mode, a step of the pc and a number.
 */
static struct v8_positions read_deopt_points(struct cursor relocations)
{
    enum { INLINING = 6, REASON = 12, INDEX = 15, SIZE = 21, NUMBER = 2, LONG_TAG = 3, MODE = 4 };
    struct v8_positions points = { 0 };
    for (size_t left = cursor_left(&relocations); left >= SIZE; left--) {
        const uint8_t *at = relocations.at + left - 1;
        if (at[0] % MODE != LONG_TAG || at[-INLINING] != at[0] + MODE ||
            at[-REASON] != at[0] + 2 * MODE || at[-INDEX] != at[0] + 3 * MODE ||
            at[-INLINING - 1] || at[-REASON - 1] || at[-INDEX - 1])
            continue;
        struct v8_position_row row = {
            read_backwards(at - INDEX - NUMBER),
            { read_backwards(at - NUMBER), read_backwards(at - INLINING - NUMBER) },
        };
        vec_push(&points.rows, row);
        left -= SIZE - 1;
    }
    return points;
}

static int64_t read_sized(struct cursor *bytes, unsigned size)
{
    int64_t value = 0;
    for (unsigned i = 0; i < size; i++)
        value |= (int64_t)cursor_u8(bytes) << 8 * i;
    return value;
}

struct v8_positions v8_positions_of_calls(struct cursor safepoints, struct cursor relocations)
{
    cursor_u32(&safepoints); // the number of stack slots
    uint32_t count = cursor_u32(&safepoints), shape = cursor_u32(&safepoints);
    cursor_u32(&safepoints); // and of the tagged ones
    bool has_points = shape & 1;
    unsigned registers_size = shape >> 1 & 7, pc_size = shape >> 4 & 7, index_size = shape >> 7 & 7;

    struct v8_positions points = read_deopt_points(relocations), positions = { 0 };
    for (; has_points && count; count--) {
        int64_t return_offset = read_sized(&safepoints, pc_size);
        int64_t index = read_sized(&safepoints, index_size) - 1;
        if (!cursor_take(&safepoints, pc_size + 1 + registers_size))
            break;
        size_t row =
            COUNT_LEADING(point, points.rows.items, points.rows.count, point->offset < index);
        if (row == points.rows.count || points.rows.items[row].offset != index)
            continue;
        vec_push(&positions.rows,
                 (struct v8_position_row){ return_offset - 1, points.rows.items[row].position });
        vec_push(&positions.rows, (struct v8_position_row){ return_offset, V8_NO_POSITION });
    }
    v8_positions_deinit(&points);
    return positions;
}

void v8_positions_end(struct v8_positions *positions, int64_t offset)
{
    vec_keep_if(&positions->rows, row, row->offset < offset);
    vec_push(&positions->rows, (struct v8_position_row){ offset, V8_NO_POSITION });
}

struct v8_position v8_positions_find(const struct v8_positions *positions, int64_t offset)
{
    size_t count =
        COUNT_LEADING(row, positions->rows.items, positions->rows.count, row->offset <= offset);
    return count ? positions->rows.items[count - 1].position : V8_NO_POSITION;
}

void v8_positions_deinit(struct v8_positions *positions)
{
    vec_deinit(&positions->rows);
}
