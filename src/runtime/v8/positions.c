// After V8's SourcePositionTableIterator and BytecodeOffsetIterator.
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
