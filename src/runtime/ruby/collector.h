// Finds where a native stack enters the garbage collector, without the help of symbols.
#pragma once

#include "base/key_set.h"
#include "runtime/runtime.h"

/** Remembers the functions of one process that it has looked at. */
struct ruby_collector {
    uint64_t flags_offset; // of rb_objspace_t.flags
    struct key_set functions;
    VEC(bool) is_entry; // by row
};

/** The position just above the collector's outermost frame, at most @p limit; 0 if it has none. */
size_t ruby_collector_place(struct ruby_collector *collector, const struct runtime_process *process,
                            const struct runtime_sample *sample, size_t limit);

void ruby_collector_deinit(struct ruby_collector *collector);
