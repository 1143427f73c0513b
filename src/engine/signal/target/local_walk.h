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

    /** Takes each frame instead, if it is not NULL. */
    void (*on_frame)(struct local_walk *local, uint32_t index, struct walk_frame frame);

    /** Called for each module that the walk meets. May be NULL. */
    void (*on_code)(struct local_walk *local, const struct loaded_code *code);

    /** Whether another environment may have CFI that @p code lacks in memory. May be NULL. */
    bool (*may_suspend)(struct local_walk *local, const struct loaded_code *code);

    // The rest is the walk's own.
    bool is_holding;
    struct loaded_code modules[LOCAL_WALK_MODULES];
    unsigned module_count;
    uint64_t readable_start, readable_end;
    struct cfi_reader reader;
};

/** Runs local->walk, which the caller has begun. It is suspended only if may_suspend is set. */
enum walk_end local_walk_run(struct local_walk *local);

/** Gives the rule for @p addr. Returns whether its code can never be unloaded. */
bool local_walk_find_rule(struct local_walk *local, uint64_t addr, struct walk_rule *rule);

/** The top of the calling thread's own stack, or 0 if @p sp is evidently on another. */
uint64_t local_walk_stack_top(uint64_t sp);

/** Whether the page at @p addr can be read. Asks the kernel. */
bool local_walk_is_readable(uint64_t addr);
