// Takes each runtime from detection through configuration to decoding.
#include "record/runtimes.h"

#include "base/clock.h"

enum { SHORTEST_RETRY_NS = NS_PER_MS / 2, LONGEST_RETRY_NS = 100 * NS_PER_MS };
enum { REVIEW_PAUSE_NS = 10 * NS_PER_MS };

void runtimes_inherit(struct runtimes *runtimes, const struct runtimes *parent)
{
    *runtimes = *parent;
    for (int kind = 0; kind < RUNTIME_KIND_COUNT; kind++)
        runtimes->instances[kind].decoder = runtimes->instances[kind].retired_decoder = NULL;
    if (parent->configs) {
        runtimes->configs = alloc_zeroed(1, sizeof(*runtimes->configs));
        *runtimes->configs = *parent->configs;
    }
}

static void destroy_decoder(enum runtime_kind kind, void *decoder)
{
    if (decoder)
        runtime_types[kind]->decoder_destroy(decoder);
}

void runtimes_deinit(struct runtimes *runtimes)
{
    for (int kind = 0; kind < RUNTIME_KIND_COUNT; kind++) {
        destroy_decoder(kind, runtimes->instances[kind].decoder);
        destroy_decoder(kind, runtimes->instances[kind].retired_decoder);
    }
    free(runtimes->configs);
}

static void examine(struct module *module)
{
    module->is_examined = true;
    if (!module->file || module->file->header.e_machine != ARCH_ELF_MACHINE)
        return;
    struct runtime_file file = lend_file(module);
    for (int kind = 0; kind < RUNTIME_KIND_COUNT; kind++)
        if (runtime_types[kind])
            module->runtime_facts[kind] = runtime_types[kind]->detect(&file);
    if (module->is_frugal)
        elf_file_rest(module->file); // Most of what was searched is never read again.
}

static bool is_other_copy(const struct runtime_instance *instance, enum runtime_kind kind,
                          const struct mapping *mapping)
{
    const void *facts = mapping->module->runtime_facts[kind];
    return facts && (facts != instance->facts || mapping->bias != instance->bias);
}

/** Makes the copy of the runtime in @p mapping the one to configure and read. */
static void adopt(struct runtimes *runtimes, enum runtime_kind kind, const struct mapping *mapping)
{
    struct runtime_instance *instance = &runtimes->instances[kind];
    destroy_decoder(kind, instance->decoder);
    destroy_decoder(kind, instance->retired_decoder);
    *instance = (struct runtime_instance){
        .facts = mapping->module->runtime_facts[kind],
        .bias = mapping->bias,
        .is_pending = true,
        .mapped_size = mapping->end - mapping->start,
        .has_other_copy = instance->has_other_copy,
        .next_move_ns = instance->next_move_ns,
    };
    runtimes->pending_since_ns = runtimes->next_try_ns = clock_now_ns();
}

void runtimes_detect(struct runtimes *runtimes, const struct space *space)
{
    VEC_FOR_EACH (mapping, &space->mappings) {
        if (!mapping->module->is_examined)
            examine(mapping->module);
        for (int kind = 0; kind < RUNTIME_KIND_COUNT; kind++) {
            struct runtime_instance *instance = &runtimes->instances[kind];
            if (!is_other_copy(instance, kind, mapping))
                continue;
            // V8 maps a part of its file a second time, and that may be seen first.
            bool is_better = instance->facts == mapping->module->runtime_facts[kind] &&
                             instance->mapped_size < mapping->end - mapping->start;
            if (instance->facts && runtime_types[kind]->may_be_reloaded)
                instance->has_other_copy = true;
            else if (!instance->facts || is_better)
                adopt(runtimes, kind, mapping);
        }
    }
}

void runtimes_set(struct runtimes *runtimes, enum runtime_kind kind,
                  const struct runtime_config *config)
{
    static uint64_t last_serial;
    uint64_t serial = ++last_serial;
    if (!runtimes->configs)
        runtimes->configs = alloc_zeroed(1, sizeof(*runtimes->configs));
    runtimes->configs->of[kind] = *config;
    runtimes->configs->serial = runtimes->configs->of[kind].serial = serial;
}

bool runtimes_configure(struct runtimes *runtimes, struct lent_process *process,
                        struct profile *profile)
{
    if (!runtimes->next_try_ns || clock_now_ns() < runtimes->next_try_ns)
        return false;

    bool has_changed = false, is_any_pending = false;
    struct runtime_process lent = lend_process(process);
    for (int kind = 0; kind < RUNTIME_KIND_COUNT; kind++) {
        struct runtime_instance *instance = &runtimes->instances[kind];
        if (!instance->is_pending)
            continue;
        struct runtime_config config = { 0 };
        SCOPED_FREE char *warning = NULL;
        enum runtime_readiness readiness = runtime_types[kind]->configure(
            instance->facts, &lent, instance->bias, &config, &warning);
        if (warning)
            profile_add_note(profile, "%s", warning);
        if (readiness == RUNTIME_READY)
            runtimes_set(runtimes, kind, &config);
        has_changed |= readiness == RUNTIME_READY;
        is_any_pending |= instance->is_pending = readiness == RUNTIME_NOT_YET;
    }

    uint64_t now = clock_now_ns(), delay_ns = (now - runtimes->pending_since_ns) / 16;
    runtimes->next_try_ns =
        is_any_pending ? now + MIN(MAX(delay_ns, SHORTEST_RETRY_NS), LONGEST_RETRY_NS) : 0;
    return has_changed;
}

/** What was sent is known by the serial, so a new configuration needs a new decoder. */
static void renew(struct runtimes *runtimes, enum runtime_kind kind,
                  const struct runtime_config *config)
{
    struct runtime_instance *instance = &runtimes->instances[kind];
    destroy_decoder(kind, instance->retired_decoder);
    instance->retired_decoder = TAKE(instance->decoder);
    instance->retired_serial = runtimes->configs->of[kind].serial;
    instance->decoder_age = 0;
    runtimes_set(runtimes, kind, config);
}

/** A runtime that has been shut down and started again may keep its state elsewhere. */
static void review(struct runtimes *runtimes, enum runtime_kind kind,
                   const struct runtime_process *process)
{
    struct runtime_instance *instance = &runtimes->instances[kind];
    uint64_t now = clock_now_ns();
    if (now < instance->next_review_ns)
        return;
    instance->next_review_ns = now + REVIEW_PAUSE_NS;

    struct runtime_config config = { 0 };
    SCOPED_FREE char *warning = NULL;
    enum runtime_readiness readiness =
        runtime_types[kind]->configure(instance->facts, process, instance->bias, &config, &warning);
    if (readiness == RUNTIME_READY &&
        memcmp(config.words, runtimes->configs->of[kind].words, sizeof(config.words)) != 0)
        renew(runtimes, kind, &config);
}

/** Moves to the copy of a runtime that @p sample runs in, unless the present one is still alive. */
static void follow_reload(struct runtimes *runtimes, enum runtime_kind kind,
                          struct lent_process *process, const struct event_sample *sample)
{
    struct runtime_instance *instance = &runtimes->instances[kind];
    const struct mapping *copy = NULL;
    for (size_t i = 0; i < sample->frame_count && !copy; i++) {
        const struct mapping *mapping =
            space_find(process->space, walk_frame_address(&sample->frames[i]));
        if (mapping && mapping->module->runtime_facts[kind])
            copy = mapping;
    }
    uint64_t now = clock_now_ns();
    if (!copy || !is_other_copy(instance, kind, copy) || now < instance->next_move_ns)
        return;
    instance->next_move_ns = now + REVIEW_PAUSE_NS;

    struct runtime_process lent = lend_process(process);
    struct runtime_config config = { 0 };
    SCOPED_FREE char *warning = NULL;
    if (runtime_types[kind]->configure(instance->facts, &lent, instance->bias, &config, &warning) ==
        RUNTIME_READY)
        return;
    adopt(runtimes, kind, copy);
    // Nothing is read or decoded until the new copy has been checked.
    runtimes_set(runtimes, kind, &(struct runtime_config){ 0 });
    runtimes->configs->of[kind].serial = 0;
}

bool runtimes_age(struct runtimes *runtimes, unsigned max_age)
{
    bool has_changed = false;
    for (int kind = 0; runtimes->configs && kind < RUNTIME_KIND_COUNT; kind++) {
        struct runtime_instance *instance = &runtimes->instances[kind];
        struct runtime_config config = runtimes->configs->of[kind];
        destroy_decoder(kind, TAKE(instance->retired_decoder));
        if (!instance->decoder || !config.serial || ++instance->decoder_age < max_age)
            continue;
        renew(runtimes, kind, &config);
        has_changed = true;
    }
    return has_changed;
}

/** Of two frames at one position, the one that was there first stays outermost. */
static void merge_into(struct runtime_stack *all, const struct runtime_stack *added,
                       size_t native_count)
{
    size_t old = all->frames.count, left = added->frames.count;
    vec_resize(&all->frames, old + left);
    struct runtime_frame *frames = all->frames.items;
    for (size_t limit = native_count; left;) {
        struct runtime_frame frame = added->frames.items[left - 1];
        limit = frame.position = MIN(frame.position, limit);
        for (; old && frames[old - 1].position >= frame.position; old--)
            frames[old + left - 1] = frames[old - 1];
        frames[old + --left] = frame;
    }
    all->tag = all->tag ?: added->tag;
    all->own_native_count = all->own_native_count ?: added->own_native_count;
}

/** Drops the native frames beyond the start of a coroutine, wherever the walk has ended. */
static void drop_foreign_frames(struct event_sample *sample, struct runtime_stack *scripts)
{
    sample->frame_count = scripts->own_native_count;
    if (sample->end != WALK_STALE_RULES) // That casts doubt on the inner frames too.
        sample->end = WALK_COMPLETE;
    VEC_FOR_EACH (frame, &scripts->frames)
        frame->position = MIN(frame->position, sample->frame_count);
}

/** NULL if the runtime has nothing to say about @p sample. */
static void *decoder_for(struct runtimes *runtimes, enum runtime_kind kind,
                         const struct event_sample *sample)
{
    const struct runtime_type *type = runtime_types[kind];
    const struct runtime_config *config = runtimes->configs ? &runtimes->configs->of[kind] : NULL;
    // A runtime that has captured nothing may still have names for native frames.
    bool was_configured = config && config->serial && sample->configs_serial >= config->serial;
    struct runtime_instance *instance = &runtimes->instances[kind];
    if (!was_configured && instance->retired_decoder &&
        sample->configs_serial >= instance->retired_serial)
        return instance->retired_decoder;
    // Labels need no configuration where libcairn takes the samples itself.
    if (!type || !(kind == RUNTIME_LABELS ? sample->items_size > 0 : was_configured))
        return NULL;
    if (!instance->decoder)
        instance->decoder = type->decoder_create(instance->facts, config);
    return instance->decoder;
}

void runtimes_decode(struct runtimes *runtimes, struct lent_process *process,
                     struct event_sample *sample, uint64_t end_sp, struct runtime_stack *out)
{
    out->frames.count = out->own_native_count = 0;
    out->tag = NULL;
    struct runtime_process lent = lend_process(process);
    struct runtime_sample captured = {
        .items = cursor_over(sample->items, sample->items_size),
        .native = sample->frames,
        .native_count = sample->frame_count,
        .is_complete = sample->end == WALK_COMPLETE,
        .end_sp = end_sp,
    };

    for (int kind = 0; kind < RUNTIME_KIND_COUNT; kind++) {
        if (runtimes->instances[kind].has_other_copy)
            follow_reload(runtimes, kind, process, sample);
        void *decoder = decoder_for(runtimes, kind, sample);
        if (decoder && runtime_types[kind]->mend)
            runtime_types[kind]->mend(decoder, &lent, &captured);
    }
    sample->frames = captured.native;
    sample->frame_count = captured.native_count;

    for (int kind = 0; kind < RUNTIME_KIND_COUNT; kind++) {
        void *decoder = decoder_for(runtimes, kind, sample);
        if (!decoder || !runtime_types[kind]->decode)
            continue;
        struct runtime_stack stack = { 0 };
        runtime_types[kind]->decode(decoder, &lent, &captured, &stack);
        merge_into(out, &stack, sample->frame_count);
        vec_deinit(&stack.frames);
        // The strings of these frames are the decoder's, which a review would only retire.
        if (stack.is_missed && decoder == runtimes->instances[kind].decoder)
            review(runtimes, kind, &lent);
    }
    if (out->own_native_count)
        drop_foreign_frames(sample, out);
}

struct runtime_thread runtimes_find_thread(struct runtimes *runtimes, struct lent_process *process,
                                           const struct event_sample *sample)
{
    struct runtime_process lent = lend_process(process);
    struct runtime_thread thread = { 0 };
    for (int kind = 0; kind < RUNTIME_KIND_COUNT && !thread.name; kind++) {
        void *decoder = decoder_for(runtimes, kind, sample);
        if (decoder && runtime_types[kind]->find_thread)
            thread = runtime_types[kind]->find_thread(decoder, &lent);
    }
    return thread;
}
