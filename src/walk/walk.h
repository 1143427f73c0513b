// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The state of a walk. It holds no pointer, so one environment can suspend a walk and send it to
// another, which resumes it. walk/walker.h has the code.
#pragma once

#include "walk/frame.h"
#include "walk/hints.h"
#include "walk/rule.h"

enum {
    WALK_MAX_SCANNED = 16,  // frames found by scanning that one walk keeps
    WALK_MAX_SWITCHES = 32, // steps that do not lead up the stack, as to another stack
    WALK_ALL_REGISTERS = (1 << ARCH_REG_COUNT) - 1,
};

#define WALK_UNLIMITED UINT32_MAX

/** Few steps need a preserved register, so it is read from its slot only when one does. */
struct walk_regs {
    uint64_t values[ARCH_REG_COUNT];
    uint32_t known;   // a bit for each register
    uint32_t in_slot; // of the known ones: values[] holds its address
};

struct walk {
    // The current frame, which has not been appended yet.
    struct walk_regs regs;
    struct walk_rule rule; // RULE_UNKNOWN: not looked up yet
    uint8_t trust;
    uint8_t is_return; // the frame stands at a call, rather than where it was interrupted

    uint8_t scanned;
    uint8_t switches;
    uint32_t skip;  // frames still to be left out
    uint32_t depth; // frames appended
    uint32_t max_depth;

    struct walk_hints hints;
};
_Static_assert(sizeof(struct walk) == 200, "shared between processes and with the kernel");

/** Begins a walk at an interrupted instruction. The caller fills in all of regs.values. */
static inline void walk_init(struct walk *walk, uint32_t skip, uint32_t max_depth)
{
    walk->regs.known = WALK_ALL_REGISTERS;
    walk->regs.in_slot = 0;
    walk->rule.kind = RULE_UNKNOWN;
    walk->trust = TRUST_CTX;
    walk->is_return = false;
    walk->scanned = 0;
    walk->switches = 0;
    walk->skip = skip;
    walk->depth = 0;
    walk->max_depth = max_depth;
    walk->hints = (struct walk_hints){ 0 };
}

static inline uint64_t walk_pc(const struct walk *walk)
{
    return walk->regs.values[ARCH_REG_PC];
}

static inline uint64_t walk_sp(const struct walk *walk)
{
    return walk->regs.values[ARCH_REG_SP];
}

/** An address in the current instruction. A return address may lie past its function's end. */
static inline uint64_t walk_address(const struct walk *walk)
{
    return walk_pc(walk) - walk->is_return;
}

/** Takes the registers from a ucontext_t. */
static inline void walk_load_context(struct walk *walk, const void *context)
{
    for (unsigned reg = 0; reg < ARCH_REG_COUNT; reg++)
        __builtin_memcpy(&walk->regs.values[reg],
                         (const char *)context + arch_signal_register_offset(reg), ARCH_WORD_SIZE);
}
