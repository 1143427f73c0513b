// Knows only the few instructions that compilers mix into a prologue.
#include "cfi/prologue.h"

enum {
    MAX_INSTRUCTIONS = 32,

    REX = 0x40,
    REX_WIDE = 8,
    REX_BASE = 1,
    PUSH = 0x50,           // plus a register
    MOVE_IMMEDIATE = 0xb8, // plus a register
    ARITHMETIC_32 = 0x81,
    ARITHMETIC_8 = 0x83,
    SUBTRACT_FROM_SP = 0xec, // as their operand
    ENDBR64_PREFIX = 0xf3,
};

static bool skip_operands(struct cursor *code)
{
    uint8_t operands = cursor_u8(code), mode = operands >> 6, base = operands & 7;
    if (mode != 3 && base == 4)
        base = cursor_u8(code) & 7;
    return cursor_take(code, mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0);
}

/** Steps over the rest of a mov, movsxd, lea, xor or endbr64. */
static bool skip_move(struct cursor *code, uint8_t rex, uint8_t opcode)
{
    if ((opcode & ~7) == MOVE_IMMEDIATE)
        return cursor_take(code, rex & REX_WIDE ? 8 : 4);
    if (opcode == ENDBR64_PREFIX)
        return cursor_u16(code) == 0x1e0f && cursor_u8(code) == 0xfa;
    return (opcode == 0x89 || opcode == 0x8b || opcode == 0x63 || opcode == 0x8d ||
            opcode == 0x31) &&
           skip_operands(code);
}

static void add_push(struct walk_rule *rule, uint8_t rex, uint8_t opcode)
{
    static const uint8_t low_registers[] = { X86_RAX, X86_RCX, X86_RDX, X86_RBX,
                                             X86_RSP, X86_RBP, X86_RSI, X86_RDI };
    rule->offset += ARCH_WORD_SIZE;
    rule_set_slot(rule, rex & REX_BASE ? X86_R8 + (opcode & 7) : low_registers[opcode & 7],
                  rule->offset / ARCH_WORD_SIZE);
}

bool prologue_find_rule(struct cursor code, struct walk_rule *rule)
{
    struct cursor start = code;
    uint64_t first = cursor_u64(&start);
    if ((int32_t)first == X86_ENDBR64)
        first >>= 32;
    bool has_fp = (uint32_t)first == ((uint32_t)X86_MOV_RSP_RBP << 8 | X86_PUSH_RBP);

    struct walk_rule found = { .kind = RULE_OFFSET, .base = ARCH_REG_SP, .offset = ARCH_WORD_SIZE };
    for (int i = 0; i < MAX_INSTRUCTIONS; i++) {
        uint8_t opcode = cursor_u8(&code), rex = 0;
        if ((opcode & 0xf0) == REX) {
            rex = opcode;
            opcode = cursor_u8(&code);
        }
        if ((opcode & ~7) == PUSH) {
            add_push(&found, rex, opcode);
            continue;
        }
        if (skip_move(&code, rex, opcode))
            continue;

        uint32_t locals_size = 0;
        if ((opcode == ARITHMETIC_8 || opcode == ARITHMETIC_32) && rex == (REX | REX_WIDE) &&
            cursor_u8(&code) == SUBTRACT_FROM_SP)
            locals_size =
                opcode == ARITHMETIC_8 ? (uint32_t)(int8_t)cursor_u8(&code) : cursor_u32(&code);
        else if (opcode != X86_CALL_RELATIVE)
            return false;
        // Against stack clashes, a larger frame is taken a page at a time.
        if (code.failed || locals_size >= ARCH_PAGE_SIZE)
            return false;
        found.offset = has_fp ? 2 * ARCH_WORD_SIZE : found.offset + (int32_t)locals_size;
        found.base = has_fp ? ARCH_REG_FP : ARCH_REG_SP;
        if (found.offset % ARCH_CALL_ALIGNMENT)
            return false;
        *rule = found;
        return true;
    }
    return false;
}
