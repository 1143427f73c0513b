// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Judges whether a word of the stack is the current frame's return address. Part of walk/walker.h.
#pragma once

#include "walk/step.h"

enum { EVIDENCE_MAX_FUNCTION_SIZE = 256 << 10 };

/** What the instruction before a supposed return address says about it. */
enum call_evidence {
    CALL_UNKNOWN,   // this environment cannot tell
    CALL_NONE,      // it is no call
    CALL_ELSEWHERE, // a call to another function: a stale address, or there was a tail call
    CALL_ANYWHERE,  // a call through a pointer or a stub
    CALL_HERE,      // a call to where the current function may begin
};

static ALWAYS_INLINE enum call_evidence evidence_of_unreadable_code(struct walk_env *env)
{
    return env_is_partial(env) ? CALL_UNKNOWN : CALL_NONE;
}

/** Whether the code that has @p rule is like the current code, in having CFI or in lacking it. */
static ALWAYS_INLINE bool is_like_current_code(const struct walk *walk,
                                               const struct walk_rule *rule)
{
    return rule_is_cfi(rule->kind) == rule_is_cfi(walk->rule.kind);
}

/** A trampoline's address is also in every `struct sigaction`, but no context follows it there. */
static ALWAYS_INLINE enum call_evidence weigh_signal_frame(struct walk_env *env, uint64_t context)
{
    uint64_t selector;
    return env_read(env, context + ARCH_SIGNAL_SEGMENT_OFFSET, &selector) &&
                   arch_is_native_segment(selector)
               ? CALL_ANYWHERE
               : CALL_NONE;
}

static ALWAYS_INLINE enum call_evidence weigh_trampoline(struct walk_env *env,
                                                         const struct walk_caller *caller)
{
    uint64_t code;
    if (!env_read_code(env, caller->pc, &code))
        return evidence_of_unreadable_code(env);
    if (arch_is_signal_return(code))
        return weigh_signal_frame(env, caller->sp);
    return arch_is_context_exit(code) ? CALL_ANYWHERE : CALL_NONE;
}

static ALWAYS_INLINE enum call_evidence weigh_call(const struct walk *walk, struct walk_env *env,
                                                   const struct walk_caller *caller,
                                                   uint64_t *target)
{
    uint64_t code;
    if (!env_read_code(env, caller->pc - sizeof(code), &code))
        return evidence_of_unreadable_code(env);

    struct walk_rule rule = { .kind = RULE_NOT_CODE };
    uint64_t callee;
    if (arch_follows_direct_call(code, caller->pc, &callee))
        env_find_rule(env, callee, &rule);
    if (rule.kind == RULE_UNKNOWN)
        return CALL_UNKNOWN;
    if (rule.kind == RULE_NOT_CODE)
        return arch_follows_indirect_call(code) ? CALL_ANYWHERE : weigh_trampoline(env, caller);

    if (!env_read_code(env, callee, &code))
        return evidence_of_unreadable_code(env);
    if (arch_is_stub(code))
        return CALL_ANYWHERE;
    if (walk_address(walk) - callee >= EVIDENCE_MAX_FUNCTION_SIZE ||
        !is_like_current_code(walk, &rule))
        return CALL_ELSEWHERE;
    *target = callee;
    return CALL_HERE;
}

/**
 * Weighs the word at @p slot as the current frame's return address, and fills in @p caller.
 * Only CALL_HERE sets @p target, to where the call leads.
 */
static ALWAYS_INLINE enum call_evidence weigh_slot(const struct walk *walk, struct walk_env *env,
                                                   uint64_t slot, struct walk_caller *caller,
                                                   uint64_t *target)
{
    caller->sp = slot + ARCH_WORD_SIZE;
    if (!env_read(env, slot, &caller->pc))
        return CALL_NONE;
    env_find_rule(env, caller->pc - 1, &caller->rule);
    if (caller->rule.kind < RULE_GENERATED)
        return caller->rule.kind == RULE_UNKNOWN ? CALL_UNKNOWN : CALL_NONE;
    if (caller->rule.kind == RULE_SIGNAL)
        return weigh_signal_frame(env, caller->sp);
    return weigh_call(walk, env, caller, target);
}

/** Whether the CFI of @p caller finds no code where its own return address would have to be. */
static inline bool is_overwritten_frame(struct walk_env *env, const struct walk_caller *caller)
{
    uint64_t return_addr;
    if (caller->rule.kind != RULE_OFFSET || caller->rule.base != ARCH_REG_SP ||
        !env_read(env, caller->sp + caller->rule.offset - ARCH_WORD_SIZE, &return_addr))
        return false;
    struct walk_rule rule;
    env_find_rule(env, return_addr - 1, &rule);
    return rule.kind == RULE_NOT_CODE || (rule.kind == RULE_UNCONFIRMED &&
                                          walk_vet_return_site(env, return_addr) != WALK_CONTINUE);
}
