// Working memory for one capture, dump or save. It is too large for a stack that may be a signal
// handler's, and one thread may need several at once. Async-signal-safe.
#pragma once

#include "buffer/ring.h"
#include "buffer/trace.h"
#include "engine/signal/target/local_capture.h"
#include "engine/signal/target/local_walk.h"
#include "engine/signal/target/pool.h"
#include "lib/file_symbols.h"
#include "runtime/labels/stack.h"

enum { SCRATCH_PATH_SIZE = 4096, SCRATCH_BYTES = 2 * RING_MAX_RECORD_SIZE };

/** Only the pages that are used take memory. */
struct scratch {
    struct pool_slot *slot;
    struct local_walk local;
    char text[2][SCRATCH_PATH_SIZE];
    struct file_symbols symbols;
    union {
        struct loaded_code codes[TRACE_MAX_MODULES];
        struct trace_module modules[TRACE_MAX_MODULES];
    };
    struct capture_env capture;
    uint8_t items[CAPTURE_CAPACITY(WALK_DEFAULT_DEPTH)];
    struct walk_frame frames[WALK_MAX_DEPTH + 1];
    uint8_t bytes[SCRATCH_BYTES];
};

/** NULL if there is no memory. */
struct scratch *scratch_claim(void);

/** For SCOPED(scratch). Accepts NULL. */
void scratch_release(struct scratch **scratch);

/** Sets a walk up to store its frames: from a signal's context, or else for the macro below. */
void scratch_begin_walk(struct scratch *scratch, uint32_t skip, uint32_t max_depth,
                        const void *context);

/**
 * Begins a walk at @p context or, if that is NULL, at the caller of the function that holds this.
 * That function must not be inlined, nor return before the walk is over.
 */
#define SCRATCH_BEGIN_WALK(scratch, skip, max_depth, context)                                      \
    do {                                                                                           \
        scratch_begin_walk(scratch, skip, max_depth, context);                                     \
        if (!(context))                                                                            \
            ARCH_CAPTURE_REGISTERS((scratch)->local.walk.regs.values);                             \
    } while (0)
