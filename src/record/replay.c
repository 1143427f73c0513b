// Follows recorded events, and judges the stacks that perf has captured.
#include "record/replay.h"

#include "base/text.h"
#include "profile/frames.h"
#include "record/stacks.h"
#include "symbols/go_file.h"
#include "symbols/symbols.h"

enum { MAX_NAMED_MISSING_FILES = 5, MAX_UNCOUNTED_MAPPINGS = 1 << 18 };

struct replay *replay_create(struct profile *profile, uint64_t start_ns, uint64_t end_unix_ns)
{
    struct replay *replay = alloc_zeroed(1, sizeof(*replay));
    replay->profile = profile;
    replay->modules.past_end_unix_ns = MAX(end_unix_ns, 1);
    replay->tasks = (struct tasks){ .profile = profile, .start_ns = start_ns, .is_past = true };
    replay->resumer.is_past = true;
    return replay;
}

void replay_destroy(struct replay *replay)
{
    resumer_deinit(&replay->resumer);
    tasks_deinit(&replay->tasks);
    module_set_deinit(&replay->modules);
    free(replay);
}

/**
 * In an epilogue, CFI goes on naming the slots of registers that have been popped. Those lie below
 * the stack pointer, where the copy does not reach, and hold what the registers hold.
 */
static size_t copy_popped_slots(const struct walk *walk, const struct walk_rule *rule,
                                struct stack_copy *copies)
{
    if (rule->kind != RULE_OFFSET || rule->base != ARCH_REG_SP)
        return 0;
    size_t count = 0;
    for (unsigned i = 0; i < ARCH_PRESERVED_COUNT; i++) {
        unsigned reg = arch_preserved_register(i);
        int64_t offset = (int64_t)rule->offset - rule->slots[i] * ARCH_WORD_SIZE;
        if ((rule->saved_mask & walk->regs.known) >> reg & 1 && offset < 0)
            copies[count++] = (struct stack_copy){ walk_sp(walk) + offset, ARCH_WORD_SIZE,
                                                   (const uint8_t *)&walk->regs.values[reg] };
    }
    return count;
}

static struct event_sample walk_copy(struct replay *replay, struct space *space,
                                     const struct event *event)
{
    const struct walk *walk = event->sample.walk;
    struct walk_rule rule = resumer_find_rule(&replay->resumer, space, walk_pc(walk));
    struct stack_copy copies[1 + ARCH_PRESERVED_COUNT] = { event->sample.copies[0] };
    struct event whole = *event;
    whole.sample.copies = copies;
    whole.sample.copy_count = 1 + copy_popped_slots(walk, &rule, copies + 1);
    whole.sample.is_copy_short = true; // The kernel also stops at a page that is not resident.

    struct event_sample sample = resumer_finish(&replay->resumer, space, WALK_MAX_DEPTH, &whole);
    sample.copies = NULL;
    sample.copy_count = 0;
    if (sample.end == WALK_COPY_LIMIT)
        sample.end = WALK_SHORT_COPY;
    return sample;
}

/** Whether the frame pointer is not that of the code at @p addr, so that it skips the caller. */
static bool is_frameless(const struct space *space, uint64_t addr, const struct walk_rule *rule)
{
    if (rule->kind == RULE_SIGNAL)
        return true;
    if (rule->kind != RULE_OFFSET || rule->base == ARCH_REG_FP)
        return false;
    // Go keeps the frame pointer in every frame that has room for it, but its rules never use it.
    return rule->offset == ARCH_WORD_SIZE || !go_file_is_go(space_find(space, addr)->module->file);
}

/** The kernel follows whatever the register holds, and does not say why it has stopped. */
static void vet_chain(struct replay *replay, struct space *space, struct event_sample *sample)
{
    bool has_gap = false, skips_next = false;
    for (size_t i = 0; i < sample->frame_count; i++) {
        uint64_t addr = walk_frame_address(&sample->frames[i]);
        struct walk_rule rule = resumer_find_rule(&replay->resumer, space, addr);
        if (rule.kind == RULE_NOT_CODE && i > 0) {
            sample->frame_count = i;
            break;
        }
        has_gap |= skips_next;
        skips_next = is_frameless(space, addr, &rule);
        if (rule.kind == RULE_OUTERMOST) {
            sample->frame_count = i + 1;
            sample->end = WALK_COMPLETE;
        }
    }
    if (has_gap)
        sample->end = WALK_GAPPED_CHAIN;
}

/** Until an exec is done, the saved registers are those of the program that has gone. */
static bool is_inside_exec(const struct space *space, const struct event_sample *sample)
{
    if (!sample->kernel_count)
        return false;
    if (sample->end == WALK_SUSPENDED)
        return !sample->copies[0].size && !space_find(space, walk_pc(sample->walk));
    return sample->frame_count == 1 && !space_find(space, sample->frames[0].pc);
}

static void on_sample(struct replay *replay, const struct event *event)
{
    struct process *process = tasks_process(&replay->tasks, event);
    struct thread *thread = tasks_thread(&replay->tasks, process, event);
    struct event_sample sample = event->sample;
    if (is_inside_exec(&process->space, &sample)) {
        sample.frame_count = 0;
        sample.end = WALK_KERNEL_ONLY;
    } else if (sample.end == WALK_SUSPENDED) {
        sample = walk_copy(replay, &process->space, event);
    } else if (sample.end == WALK_SHORT_CHAIN) {
        vet_chain(replay, &process->space, &sample);
    }

    static const struct runtime_stack no_scripts;
    struct profile_sample row = {
        .time_ns = tasks_profile_time(&replay->tasks, event->time_ns),
        .thread = tasks_thread_row(&replay->tasks, process, thread),
        .stack =
            stacks_intern(replay->profile, &replay->modules, process, thread, &sample, &no_scripts),
        .weight = sample.weight,
    };
    vec_push(&replay->profile->samples, row);
}

/** A child copies its parent's mappings, so a few events can take much memory. */
static void on_fork(struct replay *replay, const struct event *event)
{
    tasks_update(&replay->tasks, event);
    replay->uncounted_mappings += tasks_process(&replay->tasks, event)->space.mappings.count;
    if (replay->uncounted_mappings < MAX_UNCOUNTED_MAPPINGS)
        return;
    replay->uncounted_mappings = replay->mappings_size = 0;
    VEC_FOR_EACH (task, &replay->tasks.processes.tasks)
        replay->mappings_size +=
            ((struct process *)*task)->space.mappings.capacity * sizeof(struct mapping);
}

void replay_handle(struct replay *replay, const struct event *event)
{
    switch (event->type) {
    case EVENT_SAMPLE:
        on_sample(replay, event);
        break;
    case EVENT_MAP:
        space_map(&tasks_process(&replay->tasks, event)->space, &replay->modules, event);
        break;
    case EVENT_LOST_SAMPLES:
        vec_push(&replay->profile->losses,
                 (struct profile_loss){ tasks_profile_time(&replay->tasks, event->time_ns),
                                        event->lost_weight });
        break;
    case EVENT_FORK:
        on_fork(replay, event);
        break;
    case EVENT_EXEC:
    case EVENT_THREAD:
    case EVENT_NAME:
    case EVENT_EXIT:
        tasks_update(&replay->tasks, event);
        break;
    default:
        break;
    }
}

static const char *function_name(const struct profile *profile, uint32_t stack)
{
    const struct profile_location *location = stack_location(profile, stack);
    return shown_function(profile, location_function(profile, location, 0)).name;
}

/** Whether a stack that has this root and callee lacks at most the runtime's start-up code. */
static bool starts_thread(const struct profile *profile, uint32_t root, uint32_t callee)
{
    const char *name = function_name(profile, root);
    uint32_t module = stack_location(profile, root)->module;
    if (!text_starts_with(profile_module_name(profile, module), "libc.so"))
        return text_starts_with(name, "runtime.goexit") || !strcmp(name, "__libc_start_call_main");
    return !strcmp(name, "start_thread") || !strcmp(function_name(profile, callee), "main");
}

/** Most C libraries have no frame pointers, so no chain gets past their call of main(). */
static void complete_started_chains(struct profile *profile)
{
    struct profile_stack *nodes = profile->stacks.items;
    for (uint32_t i = 0; i < profile->stacks.count; i++) {
        uint32_t parent = nodes[i].parent;
        if (parent != PROFILE_NONE && nodes[parent].parent == PROFILE_NONE &&
            nodes[parent].end == WALK_SHORT_CHAIN && nodes[parent].trust == TRUST_FP &&
            starts_thread(profile, parent, i))
            nodes[parent].end = WALK_COMPLETE;
    }
    for (uint32_t i = 0; i < profile->stacks.count; i++)
        if (nodes[i].parent != PROFILE_NONE)
            nodes[i].end = nodes[nodes[i].parent].end;
}

static void note_missing_files(struct profile *profile, const struct module_set *modules)
{
    size_t count = 0;
    VEC_FOR_EACH (entry, &modules->modules) {
        const struct module *module = *entry;
        if (module->kind != MODULE_MISSING || module->row == PROFILE_NONE || module->problem ||
            count++ >= MAX_NAMED_MISSING_FILES)
            continue;
        profile_add_note(profile, "Names and unwind tables of %s are missing: %s.", module->path,
                         module->build_id.size
                             ? "no file with its build id is at that path or in perf's cache"
                             : "it is gone or may have changed, and has no build id in the "
                               "recording; use `perf record --buildid-mmap`");
    }
    if (count > MAX_NAMED_MISSING_FILES)
        profile_add_note(profile, "So are those of %zu more files.",
                         count - MAX_NAMED_MISSING_FILES);
}

void replay_finish(struct replay *replay)
{
    symbols_resolve(replay->profile,
                    &(struct symbols_source){ module_set_lend_file, &replay->modules, NULL });
    complete_started_chains(replay->profile);
    note_missing_files(replay->profile, &replay->modules);
}
