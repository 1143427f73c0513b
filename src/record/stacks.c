// From run-time addresses to locations in modules, and from those to interned stacks.
#include "record/stacks.h"

#include "symbols/jit_name.h"

// The low bits of a known_frame.key are a trust, or one of these.
enum { KEY_KIND_BITS = 4, KEY_RUNTIME_FRAME = TRUST_COUNT, KEY_COMPILED_FRAME };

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

/** Compilers also map their code from files of their own formats, and from memfds. */
static bool is_generated(const struct mapping *mapping)
{
    return !mapping || !mapping->module->file;
}

bool stacks_have_generated(const struct space *space, const struct event_sample *sample,
                           bool only_unmapped)
{
    const struct mapping *last = NULL;
    for (size_t i = 0; i < sample->frame_count; i++) {
        uint64_t addr = walk_frame_address(&sample->frames[i]);
        if (!last || addr < last->start || addr >= last->end)
            last = space_find(space, addr);
        if (only_unmapped ? !last : is_generated(last))
            return true;
    }
    return false;
}

static uint32_t locate(struct profile *profile, struct module_set *modules,
                       const struct mapping *mapping, uint64_t addr)
{
    struct module *module =
        mapping ? mapping->module : module_set_fileless(modules, MODULE_ANONYMOUS, "[anonymous]");
    return profile_intern_location(profile, module_row(module, profile),
                                   addr - (mapping ? mapping->bias : 0));
}

/** The name's id serves as the address: the real ones of such modules lie far higher. */
uint32_t stacks_locate_name(struct profile *profile, uint32_t module, const char *label)
{
    string_id name = profile_intern_string(profile, label);
    uint32_t location = profile_intern_location(profile, module, name);
    if (!profile->locations.items[location].call_count) {
        struct profile_function function = { .name = name, .module = module };
        struct profile_call call = { .function = profile_intern_function(profile, &function) };
        profile_resolve_location(profile, location, name, 0, &call, 1);
    }
    return location;
}

/** Builds a stack from its root. The outer frames seldom change between a thread's samples. */
struct builder {
    struct profile *profile;
    struct thread *thread;
    struct jit *jit; // or NULL
    enum walk_end end;
    size_t depth;
    uint32_t node;
};

/** Adds the frame that the thread's last stack had here, if it has the same key. */
static bool reuse_frame(struct builder *builder, uint64_t key)
{
    __auto_type last = &builder->thread->last_stack;
    if (builder->depth == last->count || last->items[builder->depth].key != key)
        return false;
    builder->node = last->items[builder->depth++].node;
    return true;
}

static void add_frame(struct builder *builder, uint64_t key, uint32_t location, uint8_t trust)
{
    builder->node = profile_intern_stack(
        builder->profile, (struct profile_stack){ builder->node, location, trust, builder->end });
    builder->thread->last_stack.count = builder->depth++;
    vec_push(&builder->thread->last_stack, (struct known_frame){ key, builder->node });
}

static enum trust trust_of(const struct walk_frame *frame)
{
    return frame->trust < TRUST_COUNT ? frame->trust : TRUST_NONE;
}

static void add_native_frame(struct builder *builder, struct module_set *modules,
                             const struct space *space, const struct walk_frame *frame)
{
    uint64_t addr = walk_frame_address(frame);
    uint8_t trust = trust_of(frame);
    uint64_t key = addr << KEY_KIND_BITS | trust;
    if (reuse_frame(builder, key))
        return;
    const struct mapping *mapping = space_find(space, addr);
    if (!mapping)
        builder->thread->last_generation = 0; // Its mapping may be known by the next sample.
    uint32_t location =
        builder->jit && is_generated(mapping)
            ? jit_locate(builder->jit, addr, mapping && mapping->module->kind == MODULE_MISSING)
            : PROFILE_NONE;
    if (location == PROFILE_NONE)
        location = locate(builder->profile, modules, mapping, addr);
    add_frame(builder, key, location, trust);
}

/** One frame for all such code, which would otherwise split its caller by address. */
static void add_compiled_frame(struct builder *builder, struct module_set *modules,
                               const struct walk_frame *frame)
{
    uint8_t trust = trust_of(frame);
    uint64_t key = (uint64_t)trust << KEY_KIND_BITS | KEY_COMPILED_FRAME;
    if (reuse_frame(builder, key))
        return;
    struct module *module = module_set_fileless(modules, MODULE_ANONYMOUS, "[anonymous]");
    uint32_t row = module_row(module, builder->profile);
    add_frame(builder, key, stacks_locate_name(builder->profile, row, JIT_CODE_NAME), trust);
}

static void add_runtime_frame(struct builder *builder, const struct runtime_frame *frame,
                              enum trust trust)
{
    _Static_assert((int)RUNTIME_FRAME_SCRIPT == FUNCTION_SCRIPT &&
                       (int)RUNTIME_FRAME_SCRIPT_RELEVANT == FUNCTION_SCRIPT_RELEVANT,
                   "flags are copied as they are");
    struct profile *profile = builder->profile;
    struct profile_function function = {
        .name = profile_intern_string(profile, frame->name ?: ""),
        .module = PROFILE_NONE,
        .file = profile_intern_string(profile, frame->file ?: ""),
        .line = frame->first_line,
        .flags = frame->flags,
        .category = profile_intern_string(profile, frame->category ?: ""),
    };
    uint32_t location =
        profile_intern_tiered_location(profile, &function, frame->line, frame->tier);
    uint64_t key = ((uint64_t)location * TRUST_COUNT + trust) << KEY_KIND_BITS | KEY_RUNTIME_FRAME;
    if (!reuse_frame(builder, key))
        add_frame(builder, key, location, trust);
}

static uint32_t intern_user_frames(struct profile *profile, struct module_set *modules,
                                   const struct process *process, struct thread *thread,
                                   const struct event_sample *sample,
                                   const struct runtime_stack *scripts)
{
    const struct space *space = &process->space;
    __auto_type last = &thread->last_stack;
    if (thread->last_generation != space->generation ||
        (last->count && profile->stacks.items[last->items[0].node].end != sample->end))
        last->count = 0;
    thread->last_generation = space->generation;

    struct builder builder = { profile, thread, process->jit, sample->end, 0, PROFILE_NONE };
    for (size_t native = sample->frame_count, script = scripts->frames.count; native || script;) {
        const struct runtime_frame *next = script ? &scripts->frames.items[script - 1] : NULL;
        if (next && next->position >= native)
            add_runtime_frame(&builder, &scripts->frames.items[--script], TRUST_NONE);
        else if (next && next->is_native && next->position == native - 1)
            add_runtime_frame(&builder, &scripts->frames.items[--script],
                              trust_of(&sample->frames[--native]));
        else if (next && next->is_compiled && next->position == native - 1)
            add_compiled_frame(&builder, modules, &sample->frames[--native]);
        else
            add_native_frame(&builder, modules, space, &sample->frames[--native]);
    }
    return builder.node;
}

uint32_t stacks_intern(struct profile *profile, struct module_set *modules,
                       const struct process *process, struct thread *thread,
                       const struct event_sample *sample, const struct runtime_stack *scripts)
{
    uint32_t node = intern_user_frames(profile, modules, process, thread, sample, scripts);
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
    frame.location = stacks_locate_name(profile, kernel, sample->kernel_label ?: "(unknown)");
    return profile_intern_stack(profile, frame);
}
