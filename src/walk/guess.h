// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Steps without CFI, by the frame pointer and by scanning the stack. Part of walk/walker.h.
#pragma once

#include "walk/evidence.h"

enum {
    GUESS_SCAN_WORDS = 2048,          // how far a scan looks
    GUESS_SECOND_OPINION_WORDS = 512, // and how far past a doubtful find
    GUESS_MAX_FRAME_SIZE = 64 << 20,
    GUESS_MAX_PROLOGUE_SIZE = 32,
};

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

/** Moves to a caller whose frame pointer the callee has not touched. */
static ALWAYS_INLINE enum walk_end enter_with_same_fp(struct walk *walk,
                                                      const struct walk_caller *caller)
{
    walk->regs.known &= 1 << ARCH_REG_FP | WALK_SP_AND_PC;
    return walk_enter(walk, caller, TRUST_SCAN);
}

/** Moves to a caller that a scan has found. The callee may have used any register for itself. */
static inline enum walk_end enter_by_scan(struct walk *walk, struct walk_env *env,
                                          const struct walk_caller *caller)
{
    uint64_t fp;
    if (caller->sp == walk_sp(walk) + ARCH_WORD_SIZE ||
        (walk_read_register(walk, env, ARCH_REG_FP, &fp) && may_be_frame_pointer(fp, caller->sp)))
        return enter_with_same_fp(walk, caller);
    return enter_by_frame_record(walk, caller, TRUST_SCAN);
}

/** A return address that a scan has come across. */
struct scan_find {
    struct walk_caller caller;
    enum call_evidence evidence;
    uint64_t target; // 0 without CALL_HERE
};

static ALWAYS_INLINE bool is_in_prologue(const struct walk *walk, uint64_t function)
{
    return walk_address(walk) - function < GUESS_MAX_PROLOGUE_SIZE;
}

/** Whether nothing beyond @p latest could be a better find than @p best. */
static inline bool is_scan_settled(const struct walk *walk, const struct scan_find *best,
                                   const struct scan_find *latest)
{
    if (best->evidence == CALL_HERE)
        return is_in_prologue(walk, best->target) || rule_is_cfi(best->caller.rule.kind);
    // Past a frame in code like this, a call into such code could as well be that frame's.
    return best->evidence == CALL_ANYWHERE && is_like_current_code(walk, &latest->caller.rule);
}

/**
 * Takes the nearest return address on the stack, unless one a little further on belongs to a call
 * that leads closer to the pc: locals are full of addresses that earlier calls have left behind.
 * The search stops at @p record, the frame pointer's candidate, if there is one.
 */
static inline enum walk_end step_by_scan(struct walk *walk, struct walk_env *env,
                                         const struct walk_caller *record)
{
    struct scan_find best = { .evidence = CALL_NONE };
    uint64_t slot = ALIGN_UP(walk_sp(walk), ARCH_WORD_SIZE), word;
    for (int left = GUESS_SCAN_WORDS; left > 0; left--, slot += ARCH_WORD_SIZE) {
        if ((record && slot + ARCH_WORD_SIZE >= record->sp) || !env_read(env, slot, &word))
            break;
        struct scan_find find = { .target = 0 };
        find.evidence = weigh_slot(walk, env, slot, &find.caller, &find.target);
        if (find.evidence == CALL_UNKNOWN)
            return WALK_SUSPENDED;
        if (find.evidence == CALL_NONE ||
            (find.evidence != CALL_HERE && is_overwritten_frame(env, &find.caller)))
            continue;

        if (best.evidence == CALL_NONE)
            left = GUESS_SECOND_OPINION_WORDS;
        if (best.evidence == CALL_NONE || find.target > best.target)
            best = find;
        if (is_scan_settled(walk, &best, &find))
            break;
    }
    if (best.evidence != CALL_NONE)
        return enter_by_scan(walk, env, &best.caller);
    return record ? enter_by_frame_record(walk, record, TRUST_FP) : WALK_NO_CALLER;
}

/**
 * A function that has not set up a frame, or no longer has one, leaves its caller's in @p fp, which
 * would skip that caller. Looks for its return address on top of the stack instead, and gives
 * WALK_NO_CALLER if there is none. @p recorded_target is where the frame's own caller went, or 0.
 */
static ALWAYS_INLINE enum walk_end step_if_frameless(struct walk *walk, struct walk_env *env,
                                                     uint64_t fp, uint64_t recorded_target)
{
    uint64_t slot = walk_sp(walk), top, target = 0;
    if (walk->is_return || !env_read(env, slot, &top))
        return WALK_NO_CALLER;
    bool has_pushed_fp = top == fp;
    slot += has_pushed_fp * ARCH_WORD_SIZE;

    struct walk_caller caller;
    enum call_evidence evidence = weigh_slot(walk, env, slot, &caller, &target);
    if (evidence <= CALL_ELSEWHERE)
        return evidence == CALL_UNKNOWN ? WALK_SUSPENDED : WALK_NO_CALLER;

    bool is_credible;
    if (has_pushed_fp)
        is_credible = evidence == CALL_HERE && is_in_prologue(walk, target);
    else if (evidence == CALL_HERE && target != recorded_target)
        is_credible = target > recorded_target;
    else // Stale addresses lie at this alignment, but the stack pointer of a whole frame does not.
        is_credible = walk->rule.kind == RULE_NO_CFI && (caller.sp | fp) % ARCH_CALL_ALIGNMENT == 0;
    return is_credible ? enter_with_same_fp(walk, &caller) : WALK_NO_CALLER;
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

    if (evidence >= CALL_ANYWHERE) {
        enum walk_end end = step_if_frameless(walk, env, fp, target);
        return end == WALK_NO_CALLER ? enter_by_frame_record(walk, &record, TRUST_FP) : end;
    }
    if (evidence == CALL_UNKNOWN || env_is_partial(env))
        return WALK_SUSPENDED;
    return step_by_scan(walk, env, evidence == CALL_NONE ? NULL : &record);
}
