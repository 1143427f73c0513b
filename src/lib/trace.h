// The inside of struct cairn_trace.
#pragma once

#include <sys/types.h>

#include "base/cursor.h"

struct cairn_trace {
    uint32_t max_depth;
    pid_t tid; // where and when it was captured; 0 if not in this process
    uint64_t time_ns;
    size_t size, capacity;
    uint8_t body[]; // see buffer/trace.h
};

/** Accepts NULL. */
struct cursor trace_body(const struct cairn_trace *trace);
