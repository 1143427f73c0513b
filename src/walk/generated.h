// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The step out of generated code whose frames a runtime has described. Part of walk/walker.h.
//
// Some compilers keep no frame pointer, but save the same registers on every entry from C. The
// frame pointer then still belongs to a caller, and following it would skip that one.
#pragma once

#include "walk/step.h"

/** WALK_NO_CALLER: the frame is not like that, as in a prologue or in another compiler's code. */
static ALWAYS_INLINE enum walk_end step_by_fixed_frame(struct walk *walk, struct walk_env *env)
{
    struct walk_caller caller = {
        .sp = walk_sp(walk) + (walk->generated_frame_words + 1) * ARCH_WORD_SIZE,
    };
    if (!walk->generated_frame_words || !env_read(env, caller.sp - ARCH_WORD_SIZE, &caller.pc))
        return WALK_NO_CALLER;
    env_find_rule(env, caller.pc - 1, &caller.rule);
    if (caller.rule.kind == RULE_UNKNOWN)
        return WALK_SUSPENDED;

    uint64_t code;
    if (!rule_is_cfi(caller.rule.kind) ||
        (env_read_code(env, caller.pc - sizeof(code), &code) && !arch_follows_indirect_call(code)))
        return WALK_NO_CALLER;
    walk->regs.known &= 1 << ARCH_REG_FP | WALK_SP_AND_PC;
    return walk_enter(walk, &caller, TRUST_FP);
}
