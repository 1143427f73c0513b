// The names of the agent's recordings. They tell the time that each covers, so that a reader need
// not open one to pass it over: agent-20261225T031200.000Z-10000ms.cairn.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/alloc.h"

struct span {
    uint64_t start_unix_ms, duration_ms;
};

/** To be freed. */
NEVER_NULL char *span_name_format(struct span span);

/** False unless span_name_format() could have made @p name. */
bool span_name_parse(const char *name, struct span *out);
