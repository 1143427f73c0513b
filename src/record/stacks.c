// From run-time addresses to locations in modules, and from those to interned stacks.
#include "record/stacks.h"

void stacks_cut_stale(const struct space *space, struct event_sample *sample)
{
    if (!sample->generation || sample->generation == space->generation)
        return;
    for (size_t i = 0; i < sample->frame_count; i++) {
        const struct mapping *mapping = space_find(space, walk_frame_address(&sample->frames[i]));
        if (mapping && mapping->replaced_generation > sample->generation) {
            sample->frame_count = i + 1;
            sample->end = WALK_STALE_RULES;
            return;
        }
    }
}

static uint32_t locate(struct profile *profile, struct module_set *modules,
                       const struct mapping *mapping, uint64_t addr)
{
    struct module *module =
        mapping ? mapping->module : module_set_fileless(modules, MODULE_ANONYMOUS, "[anonymous]");
    return profile_intern_location(profile, module_row(module, profile),
                                   addr - (mapping ? mapping->bias : 0));
}

static bool is_same_frame(struct walk_frame a, struct walk_frame b)
{
    return a.pc == b.pc && a.is_return == b.is_return && a.trust == b.trust;
}

static uint32_t intern_user_frames(struct profile *profile, struct module_set *modules,
                                   const struct space *space, struct thread *thread,
                                   const struct event_sample *sample)
{
    // The outer frames seldom change from one sample of a thread to the next.
    __auto_type last = &thread->last_stack;
    if (thread->last_generation != space->generation ||
        (last->count && profile->stacks.items[last->items[0].node].end != sample->end))
        last->count = 0;
    thread->last_generation = space->generation;

    const struct walk_frame *frames = sample->frames;
    size_t count = sample->frame_count, shared = 0;
    while (shared < MIN(count, last->count) &&
           is_same_frame(frames[count - 1 - shared], last->items[shared].frame))
        shared++;
    last->count = shared;

    uint32_t node = shared ? last->items[shared - 1].node : PROFILE_NONE;
    for (size_t i = count - shared; i-- > 0;) {
        uint64_t addr = walk_frame_address(&frames[i]);
        const struct mapping *mapping = space_find(space, addr);
        if (!mapping)
            thread->last_generation = 0; // Its mapping may be known by the next sample.
        uint8_t trust = frames[i].trust < TRUST_COUNT ? frames[i].trust : TRUST_NONE;
        uint32_t location = locate(profile, modules, mapping, addr);
        node = profile_intern_stack(profile,
                                    (struct profile_stack){ node, location, trust, sample->end });
        vec_push(last, (struct known_frame){ frames[i], node });
    }
    return node;
}

/** Kernel code lies at the top of the address space, which leaves the low addresses for labels. */
static uint32_t locate_label(struct profile *profile, uint32_t kernel, const char *label)
{
    string_id name = profile_intern_string(profile, label);
    uint32_t location = profile_intern_location(profile, kernel, name);
    if (!profile->locations.items[location].call_count) {
        struct profile_function function = { .name = name, .module = kernel };
        struct profile_call call = { .function = profile_intern_function(profile, &function) };
        profile_resolve_location(profile, location, name, 0, &call, 1);
    }
    return location;
}

uint32_t stacks_intern(struct profile *profile, struct module_set *modules,
                       const struct process *process, struct thread *thread,
                       const struct event_sample *sample)
{
    uint32_t node = intern_user_frames(profile, modules, &process->space, thread, sample);
    if (node != PROFILE_NONE && !sample->kernel_count && !sample->kernel_label)
        return node;

    uint32_t kernel = module_row(module_set_fileless(modules, MODULE_KERNEL, "[kernel]"), profile);
    struct profile_stack frame = { .parent = node, .end = sample->end };
    for (size_t i = sample->kernel_count; i-- > 0;) {
        frame.location =
            profile_intern_location(profile, kernel, sample->kernel_frames[i] - (i > 0));
        frame.parent = profile_intern_stack(profile, frame);
    }
    if (sample->kernel_count)
        return frame.parent;
    frame.location = locate_label(profile, kernel, sample->kernel_label ?: "(unknown)");
    return profile_intern_stack(profile, frame);
}
