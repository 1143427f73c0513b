// Adds the records that libcairn writes (see profile/live_format.h) to a profile.
#pragma once

#include "buffer/trace.h"
#include "profile/format.h"
#include "profile/profile.h"

/** The stacks that were interned lately, by their bytes. All zeros is the empty one. */
struct live_stack_cache {
    struct index index;
    VEC(struct live_cached_stack) rows;
    VEC(uint8_t) bytes;
};

void live_stack_cache_deinit(struct live_stack_cache *cache);

/** The process that records come from. The callbacks give valid rows of the profile. */
struct live_context {
    struct profile *profile;
    uint64_t start_ns; // of the recording, on the clock of the records
    uint32_t process;

    void *context;
    uint32_t (*thread_row)(void *context, uint32_t tid);

    /** May be NULL: the module is then interned as its description says. */
    uint32_t (*module_row)(void *context, const struct trace_module *module);

    struct live_stack_cache *cache; // may be NULL; only saves time
};

/**
 * Adds a sample, a marker or the reading of a counter. The payload is untrusted. False if it is
 * malformed or of another type; it has then added none of them.
 */
bool live_add_record(struct live_context *live, uint64_t type, struct cursor payload);

/**
 * Interns the stack in @p body (see buffer/trace.h). Gives its innermost node, or PROFILE_NONE if
 * it has no frames. False if it is malformed.
 */
bool live_intern_stack(struct live_context *live, struct cursor body, uint32_t *out);
