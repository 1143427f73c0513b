// Walks a stack of this process. Async-signal-safe: it cannot fault, lock or allocate.
#pragma once

#include "cfi/row.h"
#include "engine/signal/target/loaded.h"
#include "walk/walk.h"

enum { LOCAL_WALK_MODULES = 8 };

/** The caller's storage for a walk, and what the walk is to do. */
struct local_walk {
    struct walk walk;
    struct walk_frame *frames; // room for walk.max_depth

    /** Called for each module that the walk meets. May be NULL. */
    void (*on_code)(struct local_walk *local, const struct loaded_code *code);

    /** Whether another environment may have CFI that @p code lacks in memory. May be NULL. */
    bool (*may_suspend)(struct local_walk *local, const struct loaded_code *code);

    // The rest is the walk's own.
    struct loaded_hold hold;
    struct loaded_code modules[LOCAL_WALK_MODULES];
    unsigned module_count;
    uint64_t readable_start, readable_end;
    struct cfi_reader reader;
};

/** Runs local->walk, which the caller has begun. May end in WALK_SUSPENDED if asked to. */
enum walk_end local_walk_run(struct local_walk *local);

/** Whether the page at @p addr can be read. Asks the kernel. */
bool local_walk_is_readable(uint64_t addr);
