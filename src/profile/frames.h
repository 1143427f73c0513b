// A profile's stacks as every output shows them: each inlined call is a frame, and an incomplete
// stack hangs under a root that says so. These need all locations to be resolved.
#pragma once

#include "profile/profile.h"

/** A function of the profile, or one of the roots "(truncated)" and "(broken)". */
struct shown_function {
    const char *name;
    const char *module_name; // "" if there is no module
    const char *file;        // "" if it is not known
    const char *category;    // likewise
    uint32_t module;
    uint32_t line;
    uint32_t flags;
    bool is_kernel;
    bool is_root; // of incomplete stacks
};

/** One more than the highest id of a shown function. The profile's own keep their indexes. */
size_t shown_function_count(const struct profile *profile);

struct shown_function shown_function(const struct profile *profile, uint32_t id);

/** "native", "kernel", "script", "script_relevant" or "label". */
const char *shown_function_kind(const struct shown_function *function);

/** The shown function that stacks with this end hang under, or PROFILE_NONE if they are whole. */
uint32_t shown_root(const struct profile *profile, enum walk_end end);

/** The sums of the samples' weights, by stack node. Outputs work on these, not on samples. */
struct stack_weights {
    uint64_t *self;  // of the samples that end in the node
    uint64_t *total; // of those that pass through it or end in it
    uint64_t sum;

    // The parts of those in which threads were off the processor.
    uint64_t *self_waiting, *total_waiting;
    uint64_t sum_waiting;
};

struct stack_weights stack_weights_of(const struct profile *profile);
void stack_weights_deinit(struct stack_weights *weights);

/** What formats that have no place for the state of a sample call the frame that marks waiting. */
#define WAITING_FRAME_NAME "(waiting)"

/** The frames of the script view, as the Firefox Profiler's script filter has them. */
enum { SCRIPT_VIEW_FLAGS = FUNCTION_SCRIPT | FUNCTION_SCRIPT_RELEVANT };

/** Whether any sample has a function with one of these @p flags in its stack. */
bool stack_weights_reach(const struct stack_weights *weights, const struct profile *profile,
                         uint32_t flags);

/** Whether the module's addresses are those of a file, which mean something after the run. */
static inline bool module_has_file_addresses(const struct profile_module *module)
{
    return module->kind == MODULE_ELF || module->kind == MODULE_MISSING;
}

static inline const struct profile_location *stack_location(const struct profile *profile,
                                                            uint32_t stack)
{
    return &profile->locations.items[profile->stacks.items[stack].location];
}

/** The function of a location's call number @p depth, where 0 is the one that is not inlined. */
static inline uint32_t location_function(const struct profile *profile,
                                         const struct profile_location *location, uint32_t depth)
{
    return profile->calls.items[location->first_call + depth].function;
}
