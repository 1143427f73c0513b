// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Steps without CFI: by the current instruction, by the frame pointer, and by scanning the stack.
// Part of walk/walker.h.
#pragma once

#include "walk/step.h"

enum {
    GUESS_SCAN_WORDS = 2048,          // how far a scan looks
    GUESS_SECOND_OPINION_WORDS = 512, // and how far past a doubtful find
    GUESS_MAX_FUNCTION_SIZE = 256 << 10,
    GUESS_MAX_FRAME_SIZE = 64 << 20,
};

/** What the instruction before a supposed return address says about it. */
enum call_evidence {
    CALL_UNKNOWN,   // this environment cannot tell
    CALL_NONE,      // it is no call
    CALL_ELSEWHERE, // a call to another function: a stale address, or there was a tail call
    CALL_ANYWHERE,  // a call through a pointer or a stub
    CALL_HERE,      // a call to where the current function may begin
};

static ALWAYS_INLINE enum call_evidence weigh_call(const struct walk *walk, struct walk_env *env,
                                                   uint64_t return_addr, uint64_t *target)
{
    uint64_t code;
    if (!env_read_code(env, return_addr - sizeof(code), &code))
        return env_is_partial(env) ? CALL_UNKNOWN : CALL_NONE;

    struct walk_rule rule = { .kind = RULE_NOT_CODE };
    if (arch_follows_direct_call(code, return_addr, target))
        env_find_rule(env, *target, &rule);
    if (rule.kind == RULE_UNKNOWN)
        return CALL_UNKNOWN;
    if (rule.kind == RULE_NOT_CODE)
        return arch_follows_indirect_call(code) ? CALL_ANYWHERE : CALL_NONE;

    if (env_read_code(env, *target, &code) && arch_is_stub(code))
        return CALL_ANYWHERE;
    bool is_near = walk_address(walk) - *target < GUESS_MAX_FUNCTION_SIZE;
    return is_near && rule_is_cfi(rule.kind) == rule_is_cfi(walk->rule.kind) ? CALL_HERE
                                                                             : CALL_ELSEWHERE;
}

/** Weighs the word at @p slot as the current frame's return address, and fills in @p caller. */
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
    if (caller->rule.kind == RULE_SIGNAL) // The kernel made this call.
        return CALL_ANYWHERE;
    return weigh_call(walk, env, caller->pc, target);
}

/** Returns to the address that has @p words on top of it, with the preserved registers intact. */
static ALWAYS_INLINE enum walk_end step_by_convention(struct walk *walk, struct walk_env *env,
                                                      unsigned words)
{
    struct walk_caller caller = { .sp = walk_sp(walk) + (words + 1) * ARCH_WORD_SIZE };
    if (!env_read(env, caller.sp - ARCH_WORD_SIZE, &caller.pc))
        return WALK_NO_CALLER;
    enum walk_end end = walk_vet_caller(env, &caller);
    if (end == WALK_SUSPENDED)
        return end;
    if (end || (caller.rule.kind != RULE_SIGNAL && !walk_follows_call(env, caller.pc)))
        return env_is_partial(env) ? WALK_SUSPENDED : WALK_NO_CALLER;
    walk->regs.known &= ARCH_PRESERVED_MASK | WALK_SP_AND_PC;
    return walk_enter(walk, &caller, TRUST_FP);
}

/** Recognises the code around the pc. WALK_NO_CALLER: it is nothing special. */
static ALWAYS_INLINE enum walk_end step_by_instruction(struct walk *walk, struct walk_env *env)
{
    uint64_t before = 0, after = 0;
    bool is_readable = env_read_code(env, walk_pc(walk), &after);
    env_read_code(env, walk_pc(walk) - sizeof(before), &before);

    if (arch_is_signal_return(after))
        return step_over_signal(walk, env, TRUST_FP);

    if (walk->is_return) {
        // makecontext() and its like plant the start of a function as the last return address.
        uint64_t target;
        if (!is_readable || walk->trust != TRUST_CFI || walk->rule.kind != RULE_NO_CFI ||
            arch_follows_direct_call(before, 0, &target) || arch_follows_indirect_call(before))
            return WALK_NO_CALLER;
        struct walk_rule rule;
        env_find_rule(env, walk_pc(walk), &rule);
        if (!rule_is_cfi(rule.kind))
            return rule.kind == RULE_UNKNOWN ? WALK_SUSPENDED : WALK_NO_CALLER;
        walk->is_return = false;
        return WALK_COMPLETE;
    }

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

static ALWAYS_INLINE bool may_be_frame_pointer(uint64_t value, uint64_t sp)
{
    return value - sp < GUESS_MAX_FRAME_SIZE && value % ARCH_WORD_SIZE == 0;
}

/** Moves to a caller whose frame pointer is in the word below its return address. */
static ALWAYS_INLINE enum walk_end
enter_by_frame_record(struct walk *walk, const struct walk_caller *caller, enum trust trust)
{
    walk->regs.values[ARCH_REG_FP] = caller->sp - 2 * ARCH_WORD_SIZE;
    walk->regs.known = 1 << ARCH_REG_FP | WALK_SP_AND_PC;
    walk->regs.in_slot = 1 << ARCH_REG_FP;
    return walk_enter(walk, caller, trust);
}

/** Moves to a caller that a scan has found. The callee may have used any register for itself. */
static inline enum walk_end enter_by_scan(struct walk *walk, struct walk_env *env,
                                          const struct walk_caller *caller)
{
    walk->scanned++;
    uint64_t fp;
    if (caller->sp == walk_sp(walk) + ARCH_WORD_SIZE ||
        (walk_read_register(walk, env, ARCH_REG_FP, &fp) && may_be_frame_pointer(fp, caller->sp))) {
        walk->regs.known &= 1 << ARCH_REG_FP | WALK_SP_AND_PC;
        return walk_enter(walk, caller, TRUST_SCAN);
    }
    return enter_by_frame_record(walk, caller, TRUST_SCAN);
}

/**
 * Takes the nearest return address on the stack, unless a call to this very function lies a little
 * further on: locals are full of addresses that earlier calls have left behind. The search stops
 * at @p record, the frame pointer's candidate, if there is one.
 */
static inline enum walk_end step_by_scan(struct walk *walk, struct walk_env *env,
                                         const struct walk_caller *record)
{
    struct walk_caller best = { 0 };
    uint64_t slot = ALIGN_UP(walk_sp(walk), ARCH_WORD_SIZE), word;
    for (int left = GUESS_SCAN_WORDS; left > 0; left--, slot += ARCH_WORD_SIZE) {
        if ((record && slot + ARCH_WORD_SIZE >= record->sp) || !env_read(env, slot, &word))
            break;
        struct walk_caller caller;
        uint64_t target;
        enum call_evidence evidence = weigh_slot(walk, env, slot, &caller, &target);
        if (evidence == CALL_UNKNOWN)
            return WALK_SUSPENDED;
        if (evidence == CALL_NONE)
            continue;

        // Further on, a call into code like this one could as well be the caller's own caller.
        bool is_alike = rule_is_cfi(caller.rule.kind) == rule_is_cfi(walk->rule.kind);
        if (evidence == CALL_HERE || (evidence == CALL_ANYWHERE && is_alike && !best.pc))
            return enter_by_scan(walk, env, &caller);
        if (!best.pc) {
            best = caller;
            left = GUESS_SECOND_OPINION_WORDS;
        }
    }
    if (best.pc)
        return enter_by_scan(walk, env, &best);
    return record ? enter_by_frame_record(walk, record, TRUST_FP) : WALK_NO_CALLER;
}

/** A function that sets up no frame leaves its caller's in the register, which would skip it. */
static ALWAYS_INLINE bool is_frameless_leaf(const struct walk *walk, struct walk_env *env,
                                            uint64_t recorded_target)
{
    struct walk_caller caller;
    uint64_t target = 0;
    if (walk->is_return)
        return false;
    enum call_evidence evidence = weigh_slot(walk, env, walk_sp(walk), &caller, &target);
    return evidence == CALL_UNKNOWN || (evidence == CALL_HERE && target > recorded_target);
}

/** By the frame pointer if it leads to a credible caller, and by a scan otherwise. */
static ALWAYS_INLINE enum walk_end step_by_guess(struct walk *walk, struct walk_env *env)
{
    struct walk_caller record;
    enum call_evidence evidence = CALL_NONE;
    uint64_t fp, target = 0;
    if (walk_read_register(walk, env, ARCH_REG_FP, &fp) &&
        may_be_frame_pointer(fp, walk_sp(walk))) {
        if (walk->rule.kind == RULE_GENERATED || walk->rule.kind == RULE_UNCONFIRMED) {
            // Such code is often entered by a jump, and may be gone when a walk is resumed.
            record.sp = fp + 2 * ARCH_WORD_SIZE;
            if (env_read(env, fp + ARCH_WORD_SIZE, &record.pc)) {
                enum walk_end end = walk_vet_caller(env, &record);
                evidence = end == WALK_SUSPENDED ? CALL_UNKNOWN : end ? CALL_NONE : CALL_ANYWHERE;
            }
        } else {
            evidence = weigh_slot(walk, env, fp + ARCH_WORD_SIZE, &record, &target);
        }
    }

    if (evidence >= CALL_ANYWHERE &&
        !is_frameless_leaf(walk, env, evidence == CALL_HERE ? target : 0))
        return enter_by_frame_record(walk, &record, TRUST_FP);
    if (evidence == CALL_UNKNOWN || env_is_partial(env))
        return WALK_SUSPENDED;
    return step_by_scan(walk, env, evidence == CALL_NONE ? NULL : &record);
}
