// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The step over a frame record that has no return address. Part of walk/walker.h.
//
// A Dart function that C calls back makes such a record just inside its own. It looks like the end
// of the stack, but it leads on to a real one, whose caller is a generated trampoline.
#pragma once

#include "walk/guess.h"

// Between the two lie the arguments that came in registers.
enum { NULL_RECORD_MAX_DISTANCE = 512 };

static ALWAYS_INLINE enum walk_end step_over_null_record(struct walk *walk, struct walk_env *env)
{
    uint64_t fp, outer_fp;
    struct walk_caller caller;
    if (!walk_read_register(walk, env, ARCH_REG_FP, &fp) ||
        !may_be_frame_pointer(fp, walk_sp(walk)) ||
        !env_read(env, fp + ARCH_WORD_SIZE, &caller.pc) || caller.pc ||
        !env_read(env, fp, &outer_fp) || outer_fp - fp - 1 >= NULL_RECORD_MAX_DISTANCE ||
        !env_read(env, outer_fp + ARCH_WORD_SIZE, &caller.pc))
        return WALK_NO_CALLER;
    caller.sp = outer_fp + 2 * ARCH_WORD_SIZE;
    enum walk_end end = walk_vet_caller(env, &caller);
    if (end) // The trampoline may be too new to be known, so the stack must not pass as complete.
        return caller.pc ? end : WALK_NO_CALLER;
    return caller.rule.kind > RULE_GENERATED ? WALK_NO_CALLER
                                             : enter_by_frame_record(walk, &caller, TRUST_FP);
}
