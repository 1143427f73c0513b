// From Go's table to the walker's rules. Async-signal-safe.
#pragma once

#include "cfi/go_table.h"
#include "walk/rule.h"

/** Sets table->goroutine_offset. It looks only at the runtime, which is first in the table. */
void go_rules_prepare(struct go_table *table);

/** As cfi_find_rule(). */
uint64_t go_find_rule(const struct go_table *table, uint64_t addr, struct walk_rule *rule);
