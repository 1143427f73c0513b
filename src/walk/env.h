// SPDX-License-Identifier: MIT OR GPL-2.0-only
// What the walker needs from the world. A source file that includes walk/walker.h defines
// `struct walk_env` and these functions, which binds them at compile time.
#pragma once

#include "base/macros.h"
#include "walk/walk.h"

struct walk_env;

/**
 * True if this environment knows only some of the code, or cannot afford long work. It then
 * suspends a walk where another would scan, evaluate CFI, or conclude that an address is not code.
 */
static ALWAYS_INLINE bool env_is_partial(struct walk_env *env);

/** Reads a word of the stack. */
static ALWAYS_INLINE bool env_read(struct walk_env *env, uint64_t addr, uint64_t *word);

/** Reads eight bytes of code. */
static ALWAYS_INLINE bool env_read_code(struct walk_env *env, uint64_t addr, uint64_t *bytes);

/** Gives the rule for the instruction that covers @p addr. */
static ALWAYS_INLINE void env_find_rule(struct walk_env *env, uint64_t addr,
                                        struct walk_rule *rule);

/** Evaluates the CFI behind a RULE_GENERAL. Returns WALK_CONTINUE if it has set @p caller. */
static ALWAYS_INLINE enum walk_end env_apply_cfi(struct walk_env *env, uint64_t addr,
                                                 const struct walk_regs *regs,
                                                 struct walk_regs *caller);

/** The sink: stores or prints the frame with this index. False if it has no room. */
static ALWAYS_INLINE bool env_emit(struct walk_env *env, uint32_t index, struct walk_frame frame);
