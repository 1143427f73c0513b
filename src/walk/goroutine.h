// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The step from a thread's system stack to the goroutine that it works for. Part of walk/walker.h.
//
// A goroutine's stack may have moved since it was left, so only its descriptor can be trusted.
#pragma once

#include <stddef.h>

#include "walk/goroutine_memory.h"
#include "walk/step.h"

#define GO_FIELD(g, field) ((g) + offsetof(struct go_g, field))

/** RULE_GO_PARKED and RULE_GO_CALLED_C. */
static ALWAYS_INLINE enum walk_end step_to_goroutine(struct walk *walk, struct walk_env *env)
{
    const struct walk_rule rule = walk->rule;
    uint64_t holder = walk_sp(walk), g, low, high, saved;
    bool is_parked = rule.kind == RULE_GO_PARKED;
    if (is_parked && !walk_read_register(walk, env, ARCH_REG_GOROUTINE, &g))
        return WALK_BAD_CFI;
    if ((is_parked && !env_read(env, GO_FIELD(g, m), &holder)) ||
        !env_read(env, holder + rule.offset, &g) || !env_read(env, GO_FIELD(g, low), &low) ||
        !env_read(env, GO_FIELD(g, high), &high) ||
        !env_read(env, is_parked ? GO_FIELD(g, saved_sp) : holder + rule.slots[0], &saved))
        return WALK_UNREADABLE;

    struct walk_caller caller = { .sp = (is_parked ? saved : high - saved) + rule.addend,
                                  .rule.kind = RULE_UNKNOWN };
    if (caller.sp - low >= high - low)
        return WALK_BAD_CFI;
    if (!env_read(env, rule.addend ? caller.sp - ARCH_WORD_SIZE : GO_FIELD(g, saved_pc),
                  &caller.pc))
        return WALK_UNREADABLE;
    enum walk_end end = walk_enter(walk, &caller, TRUST_CFI);
    if (end)
        return end;
    walk->regs.values[ARCH_REG_GOROUTINE] = g;
    walk->regs.known = 1 << ARCH_REG_GOROUTINE | WALK_SP_AND_PC;
    walk->regs.in_slot = 0;
    return WALK_CONTINUE;
}
