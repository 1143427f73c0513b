// The walker's environment in the recorder.
#include "record/resume.h"

#include <sys/uio.h>

#include "record/teach.h"
#include "walk/walker.h"

struct walk_env {
    struct resumer *resumer;
    struct space *space;
    const struct event *event;
    size_t last_copy;
    bool has_missed_stack; // in the last step
};

static bool env_is_partial(struct walk_env *env)
{
    (void)env;
    return false;
}

static bool read_stack(void *context, uint64_t addr, uint64_t *word)
{
    struct walk_env *env = context;
    const struct event_sample *sample = &env->event->sample;
    for (size_t i = 0; i < sample->copy_count; i++) {
        size_t position = (env->last_copy + i) % sample->copy_count;
        const struct stack_copy *copy = &sample->copies[position];
        if (copy->size >= sizeof(*word) && addr - copy->addr <= copy->size - sizeof(*word)) {
            memcpy(word, copy->bytes + (addr - copy->addr), sizeof(*word));
            env->last_copy = position;
            return true;
        }
    }
    env->has_missed_stack = true;
    return false;
}

static bool env_read(struct walk_env *env, uint64_t addr, uint64_t *word)
{
    return read_stack(env, addr, word);
}

static bool env_read_code(struct walk_env *env, uint64_t addr, uint64_t *bytes)
{
    const struct mapping *mapping =
        space_find(env->space, addr) ?: space_find(env->space, addr + sizeof(*bytes) - 1);
    if (!mapping)
        return false;
    const struct elf_file *file = mapping->module->file;
    if (!file) { // Generated code is only in the process, and may have changed since the sample.
        struct iovec local = { bytes, sizeof(*bytes) }, remote = { (void *)addr, sizeof(*bytes) };
        return process_vm_readv((pid_t)env->event->pid, &local, 1, &remote, 1, 0) == sizeof(*bytes);
    }

    *bytes = 0; // What lies outside the segment counts as zeros.
    for (size_t done = 0; done < sizeof(*bytes);) {
        struct cursor code = elf_file_bytes_at(file, addr - mapping->bias + done);
        size_t size = MIN(cursor_left(&code), sizeof(*bytes) - done);
        if (size)
            memcpy((uint8_t *)bytes + done, code.at, size);
        done += MAX(size, 1);
    }
    return true;
}

static void env_find_rule(struct walk_env *env, uint64_t addr, struct walk_rule *rule)
{
    struct mapping *mapping = space_find(env->space, addr);
    if (mapping)
        mapping->used_ns = env->event->time_ns;
    if (!mapping || !mapping->module->file) {
        *rule = (struct walk_rule){ .kind = mapping ? RULE_GENERATED : RULE_NOT_CODE };
        return;
    }

    struct resumer *resumer = env->resumer;
    struct module *module = mapping->module;
    uint64_t elf_addr = addr - mapping->bias;
    struct resume_rule *cached =
        &resumer->rules[hash_combine(module->id, elf_addr) % RESUME_CACHED_RULES];
    if (cached->module != module || cached->elf_addr != elf_addr) {
        *cached = (struct resume_rule){ .elf_addr = elf_addr, .module = module };
        unwind_tables_find_rule(module_tables(module), elf_addr, &cached->rule);
    }
    *rule = cached->rule;

    struct engine *engine = resumer->engine;
    if (engine && engine->type->cache)
        teach_rules(engine, module, elf_addr);
    if (engine && mapping->cookie && rule->kind == RULE_NO_CFI &&
        !unwind_tables_exceed_memory(module_tables(module)))
        engine->type->waive_cfi(engine, mapping->cookie);
}

static enum walk_end env_apply_cfi(struct walk_env *env, uint64_t addr,
                                   const struct walk_regs *regs, struct walk_regs *caller)
{
    const struct mapping *mapping = space_find(env->space, addr);
    return unwind_tables_apply(module_tables(mapping->module), addr - mapping->bias,
                               &(struct cfi_frame){ regs, read_stack, env }, caller);
}

static bool env_emit(struct walk_env *env, uint32_t index, struct walk_frame frame)
{
    (void)index;
    vec_push(&env->resumer->frames, frame);
    return true;
}

void resumer_deinit(struct resumer *resumer)
{
    vec_deinit(&resumer->frames);
}

struct event_sample resumer_finish(struct resumer *resumer, struct space *space, uint32_t max_depth,
                                   const struct event *event)
{
    struct event_sample sample = event->sample;
    resumer->frames.count = 0;
    for (size_t i = 0; i < sample.frame_count; i++)
        vec_push(&resumer->frames, sample.frames[i]);

    // The state may come from a target's memory, so nothing in it is allowed to lift a bound.
    struct walk walk = *sample.walk;
    walk.rule.kind = RULE_UNKNOWN;
    walk.depth = sample.frame_count;
    walk.max_depth = max_depth;
    walk.skip = MIN(walk.skip, WALK_MAX_DEPTH);

    struct walk_env env = { .resumer = resumer, .space = space, .event = event };
    do {
        env.has_missed_stack = false;
        sample.end = walk_step(&walk, &env);
    } while (sample.end == WALK_CONTINUE);

    if (sample.is_copy_short && env.has_missed_stack && walk_end_status(sample.end) == STACK_BROKEN)
        sample.end = WALK_COPY_LIMIT;
    sample.frames = resumer->frames.items;
    sample.frame_count = resumer->frames.count;
    return sample;
}
