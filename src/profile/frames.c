// Shown functions, and weights by stack node.
#include "profile/frames.h"

static const char *const root_names[STACK_STATUS_COUNT] = {
    [STACK_TRUNCATED] = "(truncated)",
    [STACK_BROKEN] = "(broken)",
};

size_t shown_function_count(const struct profile *profile)
{
    return profile->functions.count + STACK_STATUS_COUNT;
}

struct shown_function shown_function(const struct profile *profile, uint32_t id)
{
    struct shown_function shown = {
        .module_name = "", .file = "", .category = "", .module = PROFILE_NONE
    };
    if (id >= profile->functions.count) {
        const char *name = root_names[id - profile->functions.count];
        shown.name = name ? name : "";
        shown.flags = FUNCTION_SCRIPT_RELEVANT;
        shown.is_root = true;
        return shown;
    }

    const struct profile_function *function = &profile->functions.items[id];
    shown.name = function->name ? profile_string(profile, function->name) : "(unnamed)";
    shown.file = profile_string(profile, function->file);
    shown.category = profile_string(profile, function->category);
    shown.line = function->line;
    shown.flags = function->flags;
    if (function->module != PROFILE_NONE) {
        shown.module = function->module;
        shown.module_name = profile_module_name(profile, function->module);
        shown.is_kernel = profile->modules.items[function->module].kind == MODULE_KERNEL;
    }
    return shown;
}

const char *shown_function_kind(const struct shown_function *function)
{
    if (function->flags & SCRIPT_VIEW_FLAGS)
        return function->flags & FUNCTION_SCRIPT ? "script" : "script_relevant";
    if (function->module == PROFILE_NONE)
        return "label";
    return function->is_kernel ? "kernel" : "native";
}

uint32_t shown_root(const struct profile *profile, enum walk_end end)
{
    enum stack_status status = walk_end_status(end);
    return root_names[status] ? profile->functions.count + status : PROFILE_NONE;
}

static void add_up(const struct profile *profile, const uint64_t *self, uint64_t *total)
{
    for (size_t i = profile->stacks.count; i--;) {
        total[i] += self[i];
        uint32_t parent = profile->stacks.items[i].parent;
        if (parent != PROFILE_NONE)
            total[parent] += total[i];
    }
}

struct stack_weights stack_weights_of(const struct profile *profile)
{
    struct stack_weights weights = {
        .self = alloc_zeroed(profile->stacks.count, sizeof(uint64_t)),
        .total = alloc_zeroed(profile->stacks.count, sizeof(uint64_t)),
        .self_waiting = alloc_zeroed(profile->stacks.count, sizeof(uint64_t)),
        .total_waiting = alloc_zeroed(profile->stacks.count, sizeof(uint64_t)),
    };
    VEC_FOR_EACH (sample, &profile->samples) {
        weights.self[sample->stack] += sample->weight;
        weights.sum += sample->weight;
        if (sample->is_waiting) {
            weights.self_waiting[sample->stack] += sample->weight;
            weights.sum_waiting += sample->weight;
        }
    }
    add_up(profile, weights.self, weights.total);
    if (weights.sum_waiting)
        add_up(profile, weights.self_waiting, weights.total_waiting);
    return weights;
}

void stack_weights_deinit(struct stack_weights *weights)
{
    free(weights->self);
    free(weights->total);
    free(weights->self_waiting);
    free(weights->total_waiting);
}

bool stack_weights_reach(const struct stack_weights *weights, const struct profile *profile,
                         uint32_t flags)
{
    for (uint32_t i = 0; i < profile->stacks.count; i++) {
        const struct profile_location *location = stack_location(profile, i);
        for (uint32_t depth = 0; weights->total[i] && depth < location->call_count; depth++)
            if (profile->functions.items[location_function(profile, location, depth)].flags & flags)
                return true;
    }
    return false;
}
