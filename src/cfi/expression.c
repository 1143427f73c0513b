// A stack machine for DWARF expressions (DWARF 5 section 2.5).
#include "cfi/expression.h"

#include <dwarf.h>

enum { STACK_SIZE = 32, MAX_STEPS = 512 };

struct machine {
    const struct cfi_frame *frame;
    struct cursor whole, code;
    uint64_t stack[STACK_SIZE];
    unsigned depth;
    bool failed;
};

bool cfi_frame_register(const struct cfi_frame *frame, uint64_t reg, uint64_t *value)
{
    const struct walk_regs *regs = frame->regs;
    if (reg >= ARCH_REG_COUNT || !(regs->known >> reg & 1))
        return false;
    *value = regs->values[reg];
    return !(regs->in_slot >> reg & 1) || frame->read(frame->context, *value, value);
}

static void push(struct machine *machine, uint64_t value)
{
    if (machine->depth == STACK_SIZE)
        machine->failed = true;
    else
        machine->stack[machine->depth++] = value;
}

static uint64_t peek(struct machine *machine, unsigned distance)
{
    if (distance < machine->depth)
        return machine->stack[machine->depth - 1 - distance];
    machine->failed = true;
    return 0;
}

static uint64_t pop(struct machine *machine)
{
    uint64_t value = peek(machine, 0);
    machine->depth -= machine->depth > 0;
    return value;
}

static uint64_t offset_from_register(struct machine *machine, uint64_t reg)
{
    uint64_t value = 0;
    machine->failed |= !cfi_frame_register(machine->frame, reg, &value);
    return value + cursor_sleb(&machine->code);
}

static uint64_t dereference(struct machine *machine, unsigned size)
{
    uint64_t addr = pop(machine), word = 0;
    machine->failed |= machine->failed || size > sizeof(word) ||
                       !machine->frame->read(machine->frame->context, addr, &word);
    return size < sizeof(word) ? word & ((1ULL << 8 * size) - 1) : word;
}

static void jump(struct machine *machine, bool is_taken)
{
    int16_t distance = (int16_t)cursor_u16(&machine->code);
    if (!is_taken || machine->code.failed)
        return;
    uint64_t target = machine->code.at - machine->whole.at + distance;
    machine->code = cursor_from(machine->whole, target);
}

static uint64_t combine(struct machine *machine, uint8_t op)
{
    uint64_t right = pop(machine), left = pop(machine);
    switch (op) {
    case DW_OP_and:
        return left & right;
    case DW_OP_or:
        return left | right;
    case DW_OP_xor:
        return left ^ right;
    case DW_OP_plus:
        return left + right;
    case DW_OP_minus:
        return left - right;
    case DW_OP_mul:
        return left * right;
    case DW_OP_div:
    case DW_OP_mod:
        if (!right)
            break;
        if (op == DW_OP_mod)
            return left % right;
        return right == UINT64_MAX ? -left : (uint64_t)((int64_t)left / (int64_t)right);
    case DW_OP_shl:
        return right < 64 ? left << right : 0;
    case DW_OP_shr:
        return right < 64 ? left >> right : 0;
    case DW_OP_shra:
        return (int64_t)left >> (right < 64 ? right : 63);
    case DW_OP_eq:
        return left == right;
    case DW_OP_ne:
        return left != right;
    case DW_OP_lt:
        return (int64_t)left < (int64_t)right;
    case DW_OP_le:
        return (int64_t)left <= (int64_t)right;
    case DW_OP_gt:
        return (int64_t)left > (int64_t)right;
    case DW_OP_ge:
        return (int64_t)left >= (int64_t)right;
    default:
        break;
    }
    machine->failed = true;
    return 0;
}

/** The value that an operation pushes, after it has popped its operands. */
static uint64_t compute(struct machine *machine, uint8_t op)
{
    struct cursor *code = &machine->code;
    switch (op) {
    case DW_OP_lit0 ... DW_OP_lit31:
        return op - DW_OP_lit0;
    case DW_OP_const1u:
        return cursor_u8(code);
    case DW_OP_const1s:
        return (int8_t)cursor_u8(code);
    case DW_OP_const2u:
        return cursor_u16(code);
    case DW_OP_const2s:
        return (int16_t)cursor_u16(code);
    case DW_OP_const4u:
        return cursor_u32(code);
    case DW_OP_const4s:
        return (int32_t)cursor_u32(code);
    case DW_OP_const8u:
    case DW_OP_const8s:
        return cursor_u64(code);
    case DW_OP_constu:
    case DW_OP_consts:
        return cursor_leb128(code, op == DW_OP_consts);
    case DW_OP_breg0 ... DW_OP_breg31:
        return offset_from_register(machine, op - DW_OP_breg0);
    case DW_OP_bregx:
        return offset_from_register(machine, cursor_uleb(code));
    case DW_OP_dup:
    case DW_OP_over:
        return peek(machine, op == DW_OP_over);
    case DW_OP_pick:
        return peek(machine, cursor_u8(code));
    case DW_OP_deref:
        return dereference(machine, sizeof(uint64_t));
    case DW_OP_deref_size:
        return dereference(machine, cursor_u8(code));
    case DW_OP_abs:
        return (int64_t)peek(machine, 0) < 0 ? -pop(machine) : pop(machine);
    case DW_OP_neg:
        return -pop(machine);
    case DW_OP_not:
        return ~pop(machine);
    case DW_OP_plus_uconst:
        return pop(machine) + cursor_uleb(code);
    default:
        return combine(machine, op);
    }
}

/** Moves the top of the stack below the next @p distance values. */
static void sink_top(struct machine *machine, unsigned distance)
{
    peek(machine, distance);
    if (machine->failed)
        return;
    uint64_t *bottom = &machine->stack[machine->depth - 1 - distance], top = bottom[distance];
    for (unsigned i = distance; i > 0; i--)
        bottom[i] = bottom[i - 1];
    bottom[0] = top;
}

static void execute(struct machine *machine, uint8_t op)
{
    if (op == DW_OP_drop)
        pop(machine);
    else if (op == DW_OP_swap || op == DW_OP_rot)
        sink_top(machine, op == DW_OP_swap ? 1 : 2);
    else if (op == DW_OP_skip || op == DW_OP_bra)
        jump(machine, op == DW_OP_skip || pop(machine));
    else if (op != DW_OP_nop)
        push(machine, compute(machine, op));
}

bool cfi_evaluate(struct cursor code, const struct cfi_frame *frame, const uint64_t *initial,
                  uint64_t *result)
{
    struct machine machine = { .frame = frame, .whole = code, .code = code };
    if (initial)
        push(&machine, *initial);
    for (int steps = 0; steps < MAX_STEPS && cursor_left(&machine.code) && !machine.failed; steps++)
        execute(&machine, cursor_u8(&machine.code));
    *result = pop(&machine);
    return !machine.failed && !machine.code.failed && !cursor_left(&machine.code);
}
