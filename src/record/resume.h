// Finishes a suspended walk on a copy of the stack, with the CFI in the modules' files.
#pragma once

#include "engine/engine.h"
#include "record/space.h"

struct resume_rule {
    uint64_t elf_addr;
    const struct module *module;
    struct walk_rule rule;
};

enum { RESUME_CACHED_RULES = 4096 };

/** All zeros is the initial state. */
struct resumer {
    struct engine *engine; // learns what it has lacked; may be NULL
    bool is_past;          // The samples are a recording's, so their pids name no process.
    VEC(struct walk_frame) frames;
    bool has_met_unknown_code; // in the last walk: an address that is in no file
    struct resume_rule rules[RESUME_CACHED_RULES];
};

void resumer_deinit(struct resumer *resumer);

/** The rule that a walk in @p space would go by at @p addr. */
struct walk_rule resumer_find_rule(struct resumer *resumer, struct space *space, uint64_t addr);

/**
 * The address up to which the last frame of a finished sample is known to reach: UINT64_MAX if the
 * stack is complete, and 0 if that frame's size is in doubt.
 */
uint64_t resumer_stack_end(struct resumer *resumer, struct space *space,
                           const struct event_sample *sample);

/** Completes the sample of @p event, which ran in @p space. Its frames last until the next call. */
struct event_sample resumer_finish(struct resumer *resumer, struct space *space, uint32_t max_depth,
                                   const struct event *event);
