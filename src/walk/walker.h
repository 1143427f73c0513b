// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The stack walker: one source for the kernel, a signal handler and the recorder.
//
// It is freestanding. It takes no lock, allocates nothing, bounds every loop, and reaches the world
// only through the functions in walk/env.h, which the including file defines.
#pragma once

#include <stddef.h>

#include "walk/convention.h"
#include "walk/generated.h"
#include "walk/goroutine.h"
#include "walk/guess.h"
#include "walk/null_record.h"

/** Owns the policy for frames: the skip count, the depth limit and the sink. */
static ALWAYS_INLINE enum walk_end walk_append(struct walk *walk, struct walk_env *env,
                                               struct walk_frame frame)
{
    if (UNLIKELY(walk->skip)) {
        walk->skip--;
        return WALK_CONTINUE;
    }
    if (UNLIKELY(walk->depth >= walk->max_depth))
        return WALK_DEPTH_LIMIT;
    if (UNLIKELY(!env_emit(env, walk->depth, frame)))
        return WALK_BUFFER_FULL;
    walk->depth++;
    return WALK_CONTINUE;
}

/** Whether a step by CFI that ended so may have been misled, so that a guess could do better. */
static ALWAYS_INLINE bool walk_doubts_cfi(const struct walk *walk, enum walk_end end)
{
    // Hand-written CFI tends to be wrong between calls, and a wrong slot often holds zero.
    return end == WALK_BAD_RETURN || end == WALK_BAD_CFI ||
           (end == WALK_COMPLETE && !walk->is_return);
}

/** Everything but a successful step by offset. @p failure is how that step ended, if it ran. */
static ALWAYS_INLINE enum walk_end walk_unwind_rare(struct walk *walk, struct walk_env *env,
                                                    enum walk_end failure)
{
    enum rule_kind kind = walk->rule.kind;
    if (kind == RULE_OUTERMOST)
        return WALK_COMPLETE;
    if (kind == RULE_SIGNAL)
        return step_over_signal(walk, env, TRUST_CFI);
    if (kind == RULE_GO_PARKED || kind == RULE_GO_CALLED_C)
        return step_to_goroutine(walk, env);
    if (kind == RULE_GENERAL)
        failure = env_is_partial(env) ? WALK_SUSPENDED : step_by_general_cfi(walk, env);

    if ((kind == RULE_GENERATED || kind == RULE_UNCONFIRMED) && walk->is_return) {
        enum walk_end end = step_by_fixed_frame(walk, env, walk->hints.generated_stub_words);
        if (end != WALK_NO_CALLER)
            return end;
    }

    if (kind < RULE_NO_CFI || (rule_is_cfi(kind) && walk->rule.base == ARCH_REG_FP)) {
        enum walk_end end = step_over_null_record(walk, env);
        if (end != WALK_NO_CALLER)
            return end;
    }

    if (rule_is_cfi(kind)) {
        if (failure == WALK_COMPLETE && walk->scanned) // A stale frame leads to zeros as well.
            failure = WALK_BAD_RETURN;
        if (!walk_doubts_cfi(walk, failure))
            return failure;
        if (env_is_partial(env))
            return WALK_SUSPENDED;
    }

    enum walk_end end = rule_is_cfi(kind) ? WALK_NO_CALLER : step_by_frame_chain(walk, env);
    if (end == WALK_NO_CALLER)
        end = step_by_instruction(walk, env);
    if (end == WALK_NO_CALLER)
        end = step_by_guess(walk, env);
    return end == WALK_NO_CALLER ? failure : end;
}

static ALWAYS_INLINE struct walk_frame walk_current_frame(const struct walk *walk)
{
    return walk_frame_make(walk_pc(walk), walk_sp(walk), walk->trust, walk->is_return);
}

/** Ends a walk that cannot go on, and keeps the frame that it stands at. */
static ALWAYS_INLINE void walk_abandon(struct walk *walk, struct walk_env *env)
{
    walk_append(walk, env, walk_current_frame(walk));
}

/** Leaves a state that needs nothing below the current stack pointer, nor this environment. */
static ALWAYS_INLINE void walk_suspend(struct walk *walk, struct walk_env *env)
{
    walk->rule.kind = RULE_UNKNOWN;
#pragma GCC unroll 1 // The kernel takes milliseconds longer to load a copy for each register.
    for (unsigned reg = 0; reg < ARCH_REG_COUNT; reg++) {
        uint64_t *value = &walk->regs.values[reg];
        if (((walk->regs.known & walk->regs.in_slot) >> reg & 1) && !env_read(env, *value, value))
            walk->regs.known &= ~(1U << reg);
    }
    walk->regs.in_slot = 0;
}

/** Finds the current frame's rule, unless the step before has. */
static ALWAYS_INLINE enum walk_end walk_begin_step(struct walk *walk, struct walk_env *env)
{
    if (UNLIKELY(walk->scanned > WALK_MAX_SCANNED))
        return WALK_SCAN_LIMIT;
    if (UNLIKELY(walk->rule.kind == RULE_UNKNOWN)) {
        env_find_rule(env, walk_address(walk), &walk->rule);
        if (walk->rule.kind == RULE_UNKNOWN ||
            (walk->rule.kind == RULE_NOT_CODE && env_is_partial(env)))
            return WALK_SUSPENDED;
    }
    return WALK_CONTINUE;
}

/**
 * The commonest steps of walk_step(), in a fifth of its code. After WALK_NO_CALLER nothing has
 * changed, and the step is one for walk_step().
 */
static ALWAYS_INLINE enum walk_end walk_plain_step(struct walk *walk, struct walk_env *env)
{
    enum walk_end end = walk_begin_step(walk, env);
    if (UNLIKELY(end != WALK_CONTINUE))
        return end;

    struct walk_frame frame = walk_current_frame(walk);
    enum rule_kind kind = walk->rule.kind;
    if (LIKELY(kind >= RULE_OFFSET && kind <= RULE_REALIGNED))
        end = step_by_offset(walk, env);
    else
        end = WALK_NO_CALLER;
    if (UNLIKELY(end != WALK_CONTINUE)) {
        if (kind != RULE_OUTERMOST)
            return end == WALK_SUSPENDED ? end : WALK_NO_CALLER;
        end = WALK_COMPLETE;
    }
    enum walk_end full = walk_append(walk, env, frame);
    return full ? full : end;
}

/**
 * Appends the current frame and moves to its caller.
 *
 * After WALK_SUSPENDED nothing has changed: call walk_suspend() and hand the walk on.
 */
static ALWAYS_INLINE enum walk_end walk_step(struct walk *walk, struct walk_env *env)
{
    enum walk_end beginning = walk_begin_step(walk, env);
    if (UNLIKELY(beginning != WALK_CONTINUE))
        return beginning;

    struct walk_frame frame = walk_current_frame(walk);
    enum rule_kind kind = walk->rule.kind;
    enum walk_end end = WALK_NO_CALLER;
    if (LIKELY(kind >= RULE_OFFSET && kind <= RULE_REALIGNED))
        end = step_by_offset(walk, env);
    else if (kind == RULE_GENERATED || kind == RULE_UNCONFIRMED)
        end = step_by_fixed_frame(walk, env, walk->hints.generated_frame_words);
    if (UNLIKELY(end != WALK_CONTINUE)) {
        if (end != WALK_SUSPENDED)
            end = walk_unwind_rare(walk, env, end);
        if (end == WALK_SUSPENDED)
            return end;
        // No call precedes a signal trampoline or a planted return address.
        if (!walk->is_return)
            frame.is_return = false;
    }

    enum walk_end full = walk_append(walk, env, frame);
    return full ? full : end;
}

/** Walks to the end, or until suspended. Each step leads up the stack or uses up a switch. */
static ALWAYS_INLINE enum walk_end walk_run(struct walk *walk, struct walk_env *env)
{
    enum walk_end end;
    while ((end = walk_step(walk, env)) == WALK_CONTINUE) {
    }
    if (end == WALK_SUSPENDED)
        walk_suspend(walk, env);
    return end;
}
