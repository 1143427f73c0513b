// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Steps without CFI, at instructions that say by themselves where the caller is, or that there is
// none. Part of walk/walker.h.
#pragma once

#include "walk/step.h"

/** Returns to the address that has @p words on top of it, with the preserved registers intact. */
static ALWAYS_INLINE enum walk_end step_by_convention(struct walk *walk, struct walk_env *env,
                                                      unsigned words)
{
    struct walk_caller caller = { .sp = walk_sp(walk) + (words + 1) * ARCH_WORD_SIZE };
    if (!env_read(env, caller.sp - ARCH_WORD_SIZE, &caller.pc))
        return WALK_NO_CALLER;
    enum walk_end end = walk_vet_caller(env, &caller);
    if (end || (end = walk_vet_return_site(env, caller.pc)))
        return end == WALK_SUSPENDED ? end : WALK_NO_CALLER;
    if ((end = walk_enter(walk, &caller, TRUST_FP)))
        return end;
    walk->regs.known &= ARCH_PRESERVED_MASK | WALK_SP_AND_PC;
    return WALK_CONTINUE;
}

/** Ends the walk at a return address that was planted on a new stack, not left by a call. */
static ALWAYS_INLINE enum walk_end end_at_planted_address(struct walk *walk)
{
    walk->is_return = false;
    return WALK_COMPLETE;
}

static ALWAYS_INLINE enum walk_end step_from_return_site(struct walk *walk, struct walk_env *env,
                                                         uint64_t before)
{
    if (arch_follows_thread_start(before))
        return WALK_COMPLETE;
    if (walk->trust != TRUST_CFI || walk->scanned || walk->rule.kind != RULE_NO_CFI ||
        arch_follows_call(before))
        return WALK_NO_CALLER;

    // Coroutine libraries plant the start of a function, which has CFI where its padding has none.
    struct walk_rule rule;
    env_find_rule(env, walk_pc(walk), &rule);
    if (rule_is_cfi(rule.kind))
        return end_at_planted_address(walk);
    return rule.kind == RULE_UNKNOWN ? WALK_SUSPENDED : WALK_NO_CALLER;
}

/** Recognises the code around the pc. WALK_NO_CALLER: it is nothing special. */
static ALWAYS_INLINE enum walk_end step_by_instruction(struct walk *walk, struct walk_env *env)
{
    uint64_t before = 0, after = 0;
    bool has_before = env_read_code(env, walk_pc(walk) - sizeof(before), &before);
    bool has_after = env_read_code(env, walk_pc(walk), &after);
    if (env_is_partial(env) && !(has_before && has_after)) // as during the code's own page fault
        return WALK_SUSPENDED;

    if (arch_is_in_signal_return(before, after))
        return step_over_signal(walk, env, TRUST_FP);
    if (arch_is_context_exit(after))
        return end_at_planted_address(walk);
    if (walk->is_return)
        return has_before ? step_from_return_site(walk, env, before) : WALK_NO_CALLER;

    int words = arch_words_above_return(before, after);
    if (arch_is_clone_exit(before, after)) {
        uint64_t child;
        if (walk_read_register(walk, env, ARCH_REG_RESULT, &child) && !child)
            return WALK_COMPLETE; // This is the new thread.
        words = 0;
    } else if (walk->rule.kind == RULE_NOT_CODE) { // A call through a bad pointer has faulted.
        words = 0;
    }
    return words < 0 ? WALK_NO_CALLER : step_by_convention(walk, env, words);
}
