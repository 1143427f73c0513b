// The walker's environment in the recorder.
#include "record/resume.h"

#include "base/proc.h"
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
    if (!file && env->resumer->is_past)
        return false;
    if (!file) // Generated code is only in the process, and may have changed since the sample.
        return proc_read_memory((pid_t)env->event->pid, addr, bytes, sizeof(*bytes)) ==
               sizeof(*bytes);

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
        env->resumer->has_met_unknown_code = true;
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

/** The least distance from the stack pointer to the caller's, or 0 if it is not fixed. */
static uint64_t fixed_frame_size(struct module *module, uint64_t elf_addr,
                                 const struct walk_rule *rule, uint64_t *function)
{
    struct unwind_tables *tables = module_tables(module);
    uint64_t end;
    if (!unwind_tables_function(tables, elf_addr, function, &end))
        return 0;
    uint64_t set = *function;
    for (struct walk_rule row; set < elf_addr;) {
        uint64_t next = unwind_tables_find_rule(tables, set, &row);
        if (row.kind == RULE_OFFSET && row.base == ARCH_REG_FP)
            break;
        set = next;
    }
    if (set == *function) // A part that was split off has no prologue.
        return 0;

    struct cursor code = elf_file_bytes_at(module->file, *function);
    int64_t locals_size = arch_locals_size(code.at, MIN(cursor_left(&code), end - *function),
                                           set - *function, elf_addr - *function);
    unsigned saved_words = 0;
    for (unsigned i = 0; i < ARCH_PRESERVED_COUNT; i++)
        if (rule->saved_mask >> arch_preserved_register(i) & 1)
            saved_words = MAX(saved_words, rule->slots[i]);
    return locals_size < 0 ? 0 : locals_size + (uint64_t)saved_words * ARCH_WORD_SIZE;
}

/**
 * Of a blocked thread, /proc tells only the pc and the stack pointer. If the CFI goes by the frame
 * pointer, works that out from the prologue, which unlike a scan passes over the stale addresses
 * among the locals. Returns how far the caller can then be trusted.
 */
static enum trust recover_frame_pointer(struct walk *walk, struct walk_env *env)
{
    enum { MAX_ARGUMENTS_SIZE = 64 }; // pushed for the call that the frame stands at
    if (walk->rule.kind == RULE_UNKNOWN)
        env_find_rule(env, walk_address(walk), &walk->rule);
    if (walk->rule.kind != RULE_OFFSET || walk->rule.base != ARCH_REG_FP)
        return TRUST_NONE;
    const struct mapping *mapping = space_find(env->space, walk_address(walk));
    uint64_t function;
    uint64_t size = fixed_frame_size(mapping->module, walk_address(walk) - mapping->bias,
                                     &walk->rule, &function);
    if (!size)
        return TRUST_NONE;

    enum trust trust = TRUST_NONE;
    uint64_t least_sp = ALIGN_UP(walk_sp(walk) + size, ARCH_CALL_ALIGNMENT);
    for (uint64_t sp = least_sp; sp <= least_sp + MAX_ARGUMENTS_SIZE; sp += ARCH_CALL_ALIGNMENT) {
        struct walk_caller caller;
        uint64_t target = 0;
        enum call_evidence evidence = weigh_slot(walk, env, sp - ARCH_WORD_SIZE, &caller, &target);
        bool is_sure =
            target == function + mapping->bias || (evidence == CALL_ANYWHERE && sp == least_sp);
        if (!is_sure && (trust || evidence <= CALL_NONE))
            continue;
        walk->regs.values[ARCH_REG_FP] = sp - walk->rule.offset;
        walk->regs.known |= 1 << ARCH_REG_FP;
        walk->regs.in_slot &= ~(1U << ARCH_REG_FP);
        trust = is_sure ? TRUST_CFI : TRUST_FP;
        if (is_sure)
            break;
    }
    return trust;
}

/** Go code switches between stacks, of which a copy has only one. */
static bool stands_in_go(struct space *space, const struct walk *walk)
{
    const struct mapping *mapping = space_find(space, walk_address(walk));
    return mapping && mapping->module->file &&
           unwind_tables_is_go(module_tables(mapping->module), walk_address(walk) - mapping->bias);
}

void resumer_deinit(struct resumer *resumer)
{
    vec_deinit(&resumer->frames);
}

struct walk_rule resumer_find_rule(struct resumer *resumer, struct space *space, uint64_t addr)
{
    static const struct event no_event;
    struct walk_env env = { .resumer = resumer, .space = space, .event = &no_event };
    struct walk_rule rule;
    env_find_rule(&env, addr, &rule);
    return rule;
}

uint64_t resumer_stack_end(struct resumer *resumer, struct space *space,
                           const struct event_sample *sample)
{
    if (sample->end == WALK_COMPLETE)
        return UINT64_MAX;
    if (!sample->frame_count || walk_end_status(sample->end) != STACK_TRUNCATED ||
        sample->end == WALK_STALE_RULES)
        return 0;

    const struct walk_frame *last = &sample->frames[sample->frame_count - 1];
    uint64_t addr = walk_frame_address(last), function;
    struct walk_rule rule = resumer_find_rule(resumer, space, addr);
    if (rule.kind != RULE_OFFSET || last->trust == TRUST_SCAN)
        return 0;
    if (rule.base == ARCH_REG_SP)
        return last->sp + rule.offset;
    const struct mapping *mapping = space_find(space, addr);
    return rule.base == ARCH_REG_FP
               ? last->sp +
                     fixed_frame_size(mapping->module, addr - mapping->bias, &rule, &function)
               : 0;
}

struct event_sample resumer_finish(struct resumer *resumer, struct space *space, uint32_t max_depth,
                                   const struct event *event)
{
    struct event_sample sample = event->sample;
    resumer->frames.count = 0;
    resumer->has_met_unknown_code = false;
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
        bool is_fp_doubtful = !(walk.regs.known >> ARCH_REG_FP & 1) && !walk.scanned &&
                              recover_frame_pointer(&walk, &env) == TRUST_FP;
        sample.end = walk_step(&walk, &env);
        if (is_fp_doubtful)
            walk.trust = MAX(walk.trust, TRUST_FP);
    } while (sample.end == WALK_CONTINUE);

    if (env.has_missed_stack && walk_end_status(sample.end) == STACK_BROKEN &&
        (sample.is_copy_short || stands_in_go(space, &walk)))
        sample.end = WALK_COPY_LIMIT;
    sample.frames = resumer->frames.items;
    sample.frame_count = resumer->frames.count;
    return sample;
}
