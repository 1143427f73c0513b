// Tells calls, returns and jumps between functions apart, on x86-64.
#include "shadow_stack.h"

#include "unit.h"

enum { SAME_STACK_DISTANCE = 64 * KIB };

enum transfer { TRANSFER_NONE, TRANSFER_CALL, TRANSFER_COMPUTED };

static enum transfer decode(const uint8_t *code)
{
    // Prefixes: notrack, operand and address size, bnd, rep and REX.
    while (*code == 0x3e || *code == 0x66 || *code == 0x67 || *code == 0xf2 || *code == 0xf3 ||
           *code >> 4 == 4)
        code++;
    unsigned extension = code[1] >> 3 & 7;
    if (*code == 0xe8 || (*code == 0xff && extension == 2))
        return TRANSFER_CALL;
    return *code == 0xc3 || (*code == 0xff && extension == 4) ? TRANSFER_COMPUTED : TRANSFER_NONE;
}

static void push(struct shadow_stack *stack, uint64_t pc, uint64_t sp, bool is_return)
{
    assert_true(stack->depth < SHADOW_MAX_DEPTH);
    stack->callers[stack->depth++] = walk_frame_make(pc, sp, TRUST_NONE, is_return);
}

static void push_return_address(struct shadow_stack *stack, const struct shadow_move *move,
                                bool follows_call)
{
    push(stack, move->top_word, move->sp + sizeof(move->top_word), follows_call);
}

static bool is_near(uint64_t sp, uint64_t other)
{
    return MAX(sp, other) - MIN(sp, other) < SAME_STACK_DISTANCE;
}

static void switch_stacks(struct shadow *shadow, const struct shadow_move *move)
{
    *shadow = (struct shadow){ .current = shadow->parked, .parked = shadow->current };
    if (!shadow->current.depth) // A new fiber, whose return address was planted.
        push_return_address(&shadow->current, move, false);
}

bool shadow_follow(struct shadow *shadow, const struct shadow_move *move)
{
    struct shadow_stack *stack = &shadow->current;
    enum transfer transfer = decode(move->code);
    if (transfer == TRANSFER_CALL) {
        push_return_address(stack, move, true);
        return false;
    }
    if (!stack->depth)
        return false;

    struct walk_frame caller = stack->callers[stack->depth - 1];
    if (caller.pc == move->pc && caller.sp == move->sp) { // From a call, or from a signal.
        stack->depth--;
        return false;
    }
    if (transfer != TRANSFER_COMPUTED || (is_near(move->sp, caller.sp) && move->sp < caller.sp))
        return false;

    if (!is_near(move->sp, caller.sp))
        switch_stacks(shadow, move);
    while (stack->depth && stack->callers[stack->depth - 1].sp <= move->sp)
        stack->depth--;
    return true;
}

void shadow_enter_handler(struct shadow *shadow, uint64_t interrupted_pc,
                          const struct shadow_move *move)
{
    push(&shadow->current, interrupted_pc, move->old_sp, false);
    push_return_address(&shadow->current, move, false);
}
