// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The compact rule: how to get from one instruction's frame to its caller's, small enough to cache.
// CFA is DWARF's canonical frame address, the caller's stack pointer.
#pragma once

#include "walk/arch.h"

enum rule_kind {
    RULE_UNKNOWN,     // this environment cannot tell; the walk is suspended
    RULE_NOT_CODE,    // the address is not in executable memory
    RULE_UNCONFIRMED, // it is in no file, and may or may not be executable
    RULE_GENERATED,   // it is in executable memory that has no file
    RULE_NO_CFI,      // it is in a file's code that no CFI covers

    // From here on, the rule stands for CFI. The return address is in the word below the CFA.
    RULE_OFFSET,    // CFA = base + offset; addend is added to the return address
    RULE_INDIRECT,  // CFA = *(base + offset) + addend
    RULE_REALIGNED, // like RULE_INDIRECT, but slots count down from the word above base
    RULE_SIGNAL,    // the kernel has saved all registers at the stack pointer
    RULE_OUTERMOST,
    RULE_GENERAL, // none of these: the CFI itself has to be evaluated

    // To a goroutine, g. With no addend the return address is in g too. See walk/goroutine.h.
    RULE_GO_PARKED,   // g = *(the thread's runtime.m + offset); CFA = its saved sp + addend
    RULE_GO_CALLED_C, // g = *(sp + offset); CFA = its top - *(sp + slots[0]) + addend
};

struct walk_rule {
    int32_t offset;
    uint8_t kind;
    uint8_t base;        // a register
    uint16_t saved_mask; // by register number: those that have a slot
    /** For each preserved register, how many words below the CFA its caller's value is. */
    uint8_t slots[ARCH_PRESERVED_COUNT];
    int16_t addend;
};
_Static_assert(sizeof(struct walk_rule) == 16, "shared with the kernel, and compared as bytes");

static inline bool rule_is_cfi(enum rule_kind kind)
{
    return kind >= RULE_OFFSET;
}

/** Says that @p reg is saved so many words below the CFA. Only a preserved one has a slot. */
static inline void rule_set_slot(struct walk_rule *rule, unsigned reg, uint8_t words)
{
    for (unsigned i = 0; i < ARCH_PRESERVED_COUNT; i++) {
        if (arch_preserved_register(i) == reg) {
            rule->slots[i] = words;
            rule->saved_mask |= 1 << reg;
        }
    }
}
