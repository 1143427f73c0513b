// From a row of CFI to a step of the walker: as a compact rule, or by evaluating the row.
#pragma once

#include "cfi/expression.h"
#include "cfi/row.h"

/**
 * Gives the rule for @p addr: RULE_NO_CFI if the table has none. Returns an address above @p addr
 * up to which the rule holds.
 */
uint64_t cfi_find_rule(struct cfi_reader *reader, const struct cfi_table *table, uint64_t addr,
                       struct walk_rule *rule);

/** Computes the caller's registers by the row that @p reader stands at; see env_apply_cfi(). */
enum walk_end cfi_apply_row(const struct cfi_reader *reader, const struct cfi_frame *frame,
                            struct walk_regs *caller);
