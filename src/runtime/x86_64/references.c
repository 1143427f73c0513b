// Searches x86-64 code for jumps and addresses, without finding where instructions begin.
#include "runtime/references.h"

enum {
    OPCODE_ESCAPE = 0x0f,
    OPCODE_BRANCH = 0x80, // after the escape; the low four bits are the condition
    OPCODE_LEA = 0x8d,
    OPCODE_MOVE_IMMEDIATE = 0xb8, // the low three bits are the register
    OPCODE_CALL = 0xe8,
    OPCODE_JUMP = 0xe9,
    OPCODE_SHORT_JUMP = 0xeb,
    OPCODE_INDIRECT = 0xff,
    MODRM_CALL_RIP_RELATIVE = 0x15,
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

static void add_reference(struct references *references, const uint8_t *bytes, uint64_t addr)
{
    uint64_t relative = addr + 1 + OPERAND_SIZE + operand_at(bytes + 1);
    if (bytes[0] == OPCODE_JUMP)
        vec_push(&references->jumps, (struct reference){ addr, relative });
    else if (bytes[0] == OPCODE_SHORT_JUMP)
        vec_push(&references->jumps, (struct reference){ addr, addr + 2 + (int8_t)bytes[1] });
    else if (bytes[0] != OPCODE_LEA)
        vec_push(&references->uses, (struct reference){ addr, operand_at(bytes + 1) });
    else if ((bytes[1] & MODRM_MASK) == MODRM_RIP_RELATIVE)
        vec_push(&references->uses,
                 (struct reference){ addr, addr + 2 + OPERAND_SIZE + operand_at(bytes + 2) });
}

struct references references_read(const struct runtime_file *file)
{
    static const bool may_refer[UINT8_MAX + 1] = {
        [OPCODE_JUMP] = true,
        [OPCODE_SHORT_JUMP] = true,
        [OPCODE_LEA] = true,
        [OPCODE_MOVE_IMMEDIATE... OPCODE_MOVE_IMMEDIATE + 7] = true,
    };

    struct references references = { 0 };
    uint64_t start = 0;
    struct cursor text = file->section(file->context, ".text", &start);
    size_t size = start + cursor_left(&text) <= UINT32_MAX ? cursor_left(&text) : 0;
    for (size_t i = 0; i + 2 + OPERAND_SIZE <= size; i++)
        if (may_refer[text.at[i]])
            add_reference(&references, text.at + i, start + i);
    return references;
}

void references_deinit(struct references *references)
{
    vec_deinit(&references->jumps);
    vec_deinit(&references->uses);
}

enum call_kind references_call_before(const struct runtime_file *file, uint64_t return_addr,
                                      uint64_t *target)
{
    struct cursor bytes = file->bytes_at(file->context, return_addr - 2 - OPERAND_SIZE);
    uint8_t first = cursor_u8(&bytes), second = cursor_u8(&bytes);
    uint64_t addr = return_addr + (int32_t)cursor_u32(&bytes);
    if (first == OPCODE_INDIRECT && second == MODRM_CALL_RIP_RELATIVE)
        return CALL_IMPORTED;
    if (second != OPCODE_CALL || file->bytes_at(file->context, addr).failed)
        return CALL_COMPUTED;
    *target = addr;
    return CALL_DIRECT;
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

uint64_t references_tail_call(const struct runtime_file *file, struct code_range function)
{
    struct jumps jumps = jumps_of(file, function);
    for (uint64_t target, start, end; next_jump(&jumps, &target);)
        if (file->function(file->context, target, &start, &end) && start == target)
            return target;
    return 0;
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
