// Cuts the megabytes of a Go program down to a table of a few functions, which can be fuzzed.
#pragma once

#include "cfi/go_table.h"

enum { GO_TEXT, GO_MODULE, GO_TABLE, GO_DATA, GO_SECTION_COUNT };

/**
 * Takes functions that have inlined calls, or else those that switch stacks. The sections come from
 * fuzz_alloc(), and belong at FUZZ_SECTION_ADDR() of their index.
 */
void go_excerpt(const struct go_table *whole, bool is_before_1_20, bool wants_inlined_calls,
                struct cursor sections[GO_SECTION_COUNT]);
