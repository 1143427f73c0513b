// Searches x86-64 code for operands of 32 bits, without finding where instructions begin.
#include "runtime/references.h"

enum {
    OPCODE_ESCAPE = 0x0f,
    OPCODE_BRANCH = 0x80, // after the escape; the low four bits are the condition
    OPCODE_LEA = 0x8d,
    OPCODE_MOVE_IMMEDIATE = 0xb8, // the low three bits are the register
    OPCODE_JUMP = 0xe9,
    MODRM_MASK = 0xc7, // all but the register
    MODRM_RIP_RELATIVE = 0x05,
    OPERAND_SIZE = 4,
};

static int32_t operand_at(const uint8_t *bytes)
{
    int32_t operand;
    memcpy(&operand, bytes, sizeof(operand));
    return operand;
}

uint64_t references_find_use(const struct runtime_file *file, uint64_t target, uint64_t least)
{
    uint64_t start = 0;
    struct cursor text = file->section(file->context, ".text", &start);
    const uint8_t *bytes = text.at;
    size_t size = cursor_left(&text);
    for (size_t i = MAX(least, start + 2) - start; i + OPERAND_SIZE <= size; i++) {
        int64_t operand = operand_at(bytes + i);
        if ((uint64_t)operand == target && (bytes[i - 1] & ~7) == OPCODE_MOVE_IMMEDIATE)
            return start + i;
        if (start + i + OPERAND_SIZE + operand == target && bytes[i - 2] == OPCODE_LEA &&
            (bytes[i - 1] & MODRM_MASK) == MODRM_RIP_RELATIVE)
            return start + i;
    }
    return 0;
}

/** Goes through what look like the jumps out of a range. */
struct jumps {
    struct code_range range;
    struct cursor bytes;
    size_t offset;
};

static struct jumps jumps_of(const struct runtime_file *file, struct code_range range)
{
    struct cursor rest = file->bytes_at(file->context, range.start);
    return (struct jumps){ range, cursor_slice(&rest, range.end - range.start), 0 };
}

static bool next_jump(struct jumps *jumps, uint64_t *target)
{
    const uint8_t *bytes = jumps->bytes.at;
    while (jumps->offset + 1 + OPERAND_SIZE <= cursor_left(&jumps->bytes)) {
        size_t i = jumps->offset++;
        bool is_branch = i && bytes[i - 1] == OPCODE_ESCAPE && (bytes[i] & ~0xf) == OPCODE_BRANCH;
        if (bytes[i] != OPCODE_JUMP && !is_branch)
            continue;
        *target = jumps->range.start + i + 1 + OPERAND_SIZE + operand_at(bytes + i + 1);
        if (!code_range_holds(jumps->range, *target))
            return true;
    }
    return false;
}

/** Two functions that jump only to each other's start are merely making tail calls. */
static bool jumps_back(const struct runtime_file *file, struct code_range from,
                       struct code_range to, bool may_be_start)
{
    struct jumps jumps = jumps_of(file, from);
    for (uint64_t target; next_jump(&jumps, &target);)
        if (code_range_holds(to, target) && (may_be_start || target != to.start))
            return true;
    return false;
}

struct code_range references_other_part(const struct runtime_file *file, struct code_range part)
{
    struct jumps jumps = jumps_of(file, part);
    struct code_range other;
    for (uint64_t target; next_jump(&jumps, &target);)
        if (file->function(file->context, target, &other.start, &other.end) &&
            jumps_back(file, other, part, target != other.start))
            return other;
    return (struct code_range){ 0 };
}
