// The true call stack of a thread, learnt by watching its calls and returns. It owes nothing to CFI
// or to the walker.
#pragma once

#include <stddef.h>

#include "walk/frame.h"

enum { SHADOW_MAX_DEPTH = 64 };

/** The callers of the current function, outermost first. All zeros is the empty stack. */
struct shadow_stack {
    struct walk_frame callers[SHADOW_MAX_DEPTH];
    size_t depth;
};

/** What a thread has of them: it may switch between two. */
struct shadow {
    struct shadow_stack current, parked;
};

/** One instruction, after it has run. */
struct shadow_move {
    uint8_t code[16];
    uint64_t old_sp;
    uint64_t pc, sp;
    uint64_t top_word; // at sp
};

/** Follows an instruction. True if it left its function as longjmp() or swapcontext() does. */
bool shadow_follow(struct shadow *shadow, const struct shadow_move *move);

/** Follows the kernel from an interrupted instruction to the first of a signal handler. */
void shadow_enter_handler(struct shadow *shadow, uint64_t interrupted_pc,
                          const struct shadow_move *move);
