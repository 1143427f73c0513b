// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The steps out of generated code whose frames a runtime has described. Part of walk/walker.h.
#pragma once

#include "walk/guess.h"

/**
 * Some compilers keep no frame pointer, but save the same registers on every entry from C. The
 * frame pointer then still belongs to a caller, and following it would skip that one.
 *
 * WALK_NO_CALLER: the frame is not like that, as in a prologue or in another compiler's code.
 */
static ALWAYS_INLINE enum walk_end step_by_fixed_frame(struct walk *walk, struct walk_env *env,
                                                       uint64_t words)
{
    struct walk_caller caller = { .sp = walk_sp(walk) + (words + 1) * ARCH_WORD_SIZE };
    if (!words || !env_read(env, caller.sp - ARCH_WORD_SIZE, &caller.pc))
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

/**
 * Others always keep one, but make so many tail calls that the instruction before a return address
 * is no evidence for it. The runtime vouches for the frame record instead.
 *
 * WALK_NO_CALLER: it has said nothing about this frame.
 */
static ALWAYS_INLINE enum walk_end step_by_frame_chain(struct walk *walk, struct walk_env *env)
{
    uint64_t fp;
    if (!walk->hints.chain_fp || !walk_read_register(walk, env, ARCH_REG_FP, &fp) ||
        fp < walk->hints.chain_fp || !may_be_frame_pointer(fp, walk_sp(walk)))
        return WALK_NO_CALLER;
    uint64_t record_slot = fp + ARCH_WORD_SIZE;
    uint64_t slot = walk->is_return            ? record_slot
                    : walk->trust == TRUST_CTX ? walk->hints.leaf_return_slot
                                               : 0;
    struct walk_caller caller = { .sp = slot + ARCH_WORD_SIZE };
    if (!slot || !env_read(env, slot, &caller.pc))
        return WALK_NO_CALLER;
    env_find_rule(env, caller.pc - 1, &caller.rule);
    if (caller.rule.kind < RULE_UNCONFIRMED)
        return caller.rule.kind == RULE_UNKNOWN || env_is_partial(env) ? WALK_SUSPENDED
                                                                       : WALK_NO_CALLER;
    if (slot == record_slot)
        return enter_by_frame_record(walk, &caller, TRUST_FP);
    walk->regs.known &= 1 << ARCH_REG_FP | WALK_SP_AND_PC;
    return walk_enter(walk, &caller, TRUST_FP);
}
