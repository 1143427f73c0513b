// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Steps by rule, and what all kinds of step share. Part of walk/walker.h.
//
// A step that returns WALK_CONTINUE has moved the walk to the caller. Any other leaves it as it
// was, so that another method, or another environment, can try.
#pragma once

#include "walk/env.h"

enum { WALK_SP_AND_PC = 1 << ARCH_REG_SP | 1 << ARCH_REG_PC };

/** A frame that a step has found, but the walk has not moved to. */
struct walk_caller {
    uint64_t pc, sp;
    struct walk_rule rule;
};

static ALWAYS_INLINE bool walk_read_register(const struct walk *walk, struct walk_env *env,
                                             unsigned reg, uint64_t *value)
{
    if (reg >= ARCH_REG_COUNT || !(walk->regs.known >> reg & 1))
        return false;
    *value = walk->regs.values[reg];
    return !(walk->regs.in_slot >> reg & 1) || env_read(env, *value, value);
}

/** Checks that a call precedes @p addr, or that it is a trampoline, which needs none. */
static ALWAYS_INLINE enum walk_end walk_vet_return_site(struct walk_env *env, uint64_t addr)
{
    uint64_t code;
    if ((env_read_code(env, addr - sizeof(code), &code) && arch_follows_call(code)) ||
        (env_read_code(env, addr, &code) &&
         (arch_is_signal_return(code) || arch_is_context_exit(code))))
        return WALK_CONTINUE;
    return env_is_partial(env) ? WALK_SUSPENDED : WALK_BAD_RETURN;
}

/** Looks up the rule of @p caller, whose pc is a return address, and checks that it is code. */
static ALWAYS_INLINE enum walk_end walk_vet_caller(struct walk_env *env, struct walk_caller *caller)
{
    env_find_rule(env, caller->pc - 1, &caller->rule);
    if (LIKELY(caller->rule.kind >= RULE_GENERATED))
        return WALK_CONTINUE;
    if (caller->rule.kind == RULE_UNKNOWN || env_is_partial(env))
        return WALK_SUSPENDED;
    return caller->rule.kind == RULE_UNCONFIRMED ? walk_vet_return_site(env, caller->pc)
                                                 : WALK_BAD_RETURN;
}

/**
 * Vets a caller that CFI has yielded. Coroutine libraries end a stack in a null return address or
 * in the start of a function, but CFI that has missed a push finds such values too, and the stack
 * must not pass as complete then. CFI tends to be right at calls that it shows as aligned.
 */
static ALWAYS_INLINE enum walk_end
walk_vet_cfi_caller(const struct walk *walk, struct walk_env *env, struct walk_caller *caller)
{
    if (UNLIKELY(!caller->pc))
        return caller->sp % ARCH_CALL_ALIGNMENT ? WALK_BAD_RETURN : WALK_COMPLETE;
    enum walk_end end = walk_vet_caller(env, caller);
    if (LIKELY(caller->rule.kind != RULE_NO_CFI) ||
        (walk->is_return && caller->sp % ARCH_CALL_ALIGNMENT == 0))
        return end;
    return walk_vet_return_site(env, caller->pc);
}

/** Moves to @p caller. The step then says what has become of the other registers. */
static ALWAYS_INLINE enum walk_end walk_enter(struct walk *walk, const struct walk_caller *caller,
                                              enum trust trust)
{
    if (UNLIKELY(caller->sp <= walk_sp(walk))) {
        if (walk->switches >= WALK_MAX_SWITCHES ||
            (caller->sp == walk_sp(walk) && caller->pc == walk_pc(walk)))
            return WALK_NO_PROGRESS;
        walk->switches++;
    }
    walk->regs.values[ARCH_REG_PC] = caller->pc;
    walk->regs.values[ARCH_REG_SP] = caller->sp;
    walk->rule = caller->rule;
    walk->trust = trust;
    walk->scanned += trust == TRUST_SCAN;
    walk->is_return = true;
    return WALK_CONTINUE;
}

/** RULE_OFFSET, RULE_INDIRECT and RULE_REALIGNED. */
static ALWAYS_INLINE enum walk_end step_by_offset(struct walk *walk, struct walk_env *env)
{
    const struct walk_rule rule = walk->rule;
    uint64_t base = walk_sp(walk);
    if (rule.base != ARCH_REG_SP && !walk_read_register(walk, env, rule.base, &base))
        return WALK_BAD_CFI;

    struct walk_caller caller = { .sp = base + rule.offset };
    uint64_t slots_end = caller.sp, pc_addend = rule.addend;
    if (UNLIKELY(rule.kind != RULE_OFFSET)) {
        if (!env_read(env, caller.sp, &caller.sp))
            return WALK_UNREADABLE;
        caller.sp += rule.addend;
        pc_addend = 0;
        slots_end = rule.kind == RULE_REALIGNED ? base + ARCH_WORD_SIZE : caller.sp;
    }
    if (!env_read(env, caller.sp - ARCH_WORD_SIZE, &caller.pc))
        return WALK_UNREADABLE;
    caller.pc += pc_addend;

    enum walk_end end = walk_vet_cfi_caller(walk, env, &caller);
    if (end || (end = walk_enter(walk, &caller, TRUST_CFI)))
        return end;

    walk->regs.known = (walk->regs.known & ARCH_PRESERVED_MASK) | rule.saved_mask | WALK_SP_AND_PC;
    if (!rule.saved_mask)
        return WALK_CONTINUE;
    walk->regs.in_slot |= rule.saved_mask;
#pragma GCC unroll 16
    for (unsigned i = 0; i < ARCH_PRESERVED_COUNT; i++) {
        // No branch: processors would mispredict it, and the eBPF verifier would follow each path.
        uint64_t *value = &walk->regs.values[arch_preserved_register(i)];
        uint64_t is_saved = -((uint64_t)rule.saved_mask >> arch_preserved_register(i) & 1);
        __asm__("" : "+r"(is_saved));
        *value ^= (*value ^ (slots_end - rule.slots[i] * ARCH_WORD_SIZE)) & is_saved;
    }
    return WALK_CONTINUE;
}

/** From a signal trampoline to the instruction that the signal interrupted, on whatever stack. */
static ALWAYS_INLINE enum walk_end step_over_signal(struct walk *walk, struct walk_env *env,
                                                    enum trust trust)
{
    uint64_t context = walk_sp(walk);
    struct walk_caller caller = { .rule.kind = RULE_UNKNOWN };
    if (!env_read(env, context + arch_signal_register_offset(ARCH_REG_SP), &caller.sp) ||
        !env_read(env, context + arch_signal_register_offset(ARCH_REG_PC), &caller.pc))
        return WALK_UNREADABLE;
    enum walk_end end = walk_enter(walk, &caller, trust);
    if (end)
        return end;

    walk->is_return = false;
    walk->regs.known = WALK_ALL_REGISTERS;
    walk->regs.in_slot = WALK_ALL_REGISTERS & ~WALK_SP_AND_PC;
#pragma GCC unroll 64
    for (unsigned reg = 0; reg < ARCH_REG_COUNT; reg++)
        if (!(WALK_SP_AND_PC >> reg & 1))
            walk->regs.values[reg] = context + arch_signal_register_offset(reg);
    return WALK_CONTINUE;
}

static inline enum walk_end step_by_general_cfi(struct walk *walk, struct walk_env *env)
{
    struct walk_regs regs;
    enum walk_end end = env_apply_cfi(env, walk_address(walk), &walk->regs, &regs);
    if (end)
        return end;

    struct walk_caller caller = { .pc = regs.values[ARCH_REG_PC], .sp = regs.values[ARCH_REG_SP] };
    if ((end = walk_vet_cfi_caller(walk, env, &caller)) ||
        (end = walk_enter(walk, &caller, TRUST_CFI)))
        return end;
    walk->regs = regs;
    return WALK_CONTINUE;
}
