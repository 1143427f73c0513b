// The executable mappings of one process.
#pragma once

#include "record/module.h"

struct mapping {
    uint64_t start, end;
    uint64_t bias; // a run-time address minus the module's own
    struct module *module;
    uint64_t cookie; // the engine's

    // If it took the place of other code: the generation that this began, and when. Otherwise 0.
    uint32_t replaced_generation;
    uint64_t replaced_ns;
    uint64_t used_ns; // by a resumed walk
};

/** Sorted and disjoint. The kernel maps upwards or downwards, so there is room at both ends. */
struct mappings {
    struct mapping *items; // inside `storage`
    size_t count;
    struct mapping *storage;
    size_t capacity;
};

struct space {
    struct mappings mappings;
    uint32_t generation; // unique, and larger after any address has changed its meaning
    uint64_t rescan_ns;  // of the last look at /proc
    uint64_t rescan_cost_ns;
    bool is_stale;          // mappings may have come without our hearing of it
    struct root *root;      // of the process, when we last looked
    bool has_fileless_code; // or has had

    // What the engine was last taught.
    uint32_t taught_image;
    bool needs_teaching;
};

/** Begins as a copy of @p parent, or empty if that is NULL. */
void space_init(struct space *space, const struct space *parent);
void space_deinit(struct space *space);

/** Adds the mapping of an EVENT_MAP. Returns whether it has replaced other code. */
bool space_map(struct space *space, struct module_set *modules, const struct event *event);

/**
 * Reads the mappings that the process has now. They may be newer than the events being handled,
 * so they only fill gaps, unless the space is stale.
 */
void space_rescan(struct space *space, struct module_set *modules, uint32_t pid);

struct mapping *space_find(const struct space *space, uint64_t addr);
