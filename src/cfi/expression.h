// Evaluates the DWARF expressions that CFI may hold.
#pragma once

#include "base/cursor.h"
#include "walk/walk.h"

/** The frame that an expression is about. */
struct cfi_frame {
    const struct walk_regs *regs;
    bool (*read)(void *context, uint64_t addr, uint64_t *word);
    void *context;
};

bool cfi_frame_register(const struct cfi_frame *frame, uint64_t reg, uint64_t *value);

/**
 * Runs @p code, with *@p initial on its stack unless that is NULL. False if the code is malformed,
 * runs too long, or needs a register or memory that is not to be had.
 */
bool cfi_evaluate(struct cursor code, const struct cfi_frame *frame, const uint64_t *initial,
                  uint64_t *result);
