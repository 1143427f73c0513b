// Ends one period of a recording and begins the next, with only what is still in use.
#include "record/intake.h"

// All count cuts.
enum { MAX_MODULE_IDLENESS = 6, MAX_DECODER_AGE = 12, MAX_GRACE_CUTS = 20 };

static void forget_unused(struct recorder *recorder)
{
    SCOPED_DEINIT(key_set) struct key_set used_facts = { 0 };
    VEC_FOR_EACH (task, &recorder->tasks.processes.tasks) {
        struct process *process = (struct process *)*task;
        // A decoder may remember a module that has been replaced, and must not outlive it.
        bool has_lost_code = process->cut_generation != process->space.generation;
        process->cut_generation = process->space.generation;
        if (!process->task.end_ns &&
            runtimes_age(&process->runtimes, has_lost_code ? 0 : MAX_DECODER_AGE))
            intake_teach_runtimes(recorder, process);
        VEC_FOR_EACH (mapping, &process->space.mappings)
            mapping->module->idle_sweeps = 0;
        for (int kind = 0; kind < RUNTIME_KIND_COUNT; kind++)
            if (process->runtimes.instances[kind].facts)
                key_set_add(&used_facts, (uintptr_t)process->runtimes.instances[kind].facts);
    }
    VEC_FOR_EACH (entry, &recorder->modules.modules) {
        struct module *module = *entry;
        bool is_used = module->row != PROFILE_NONE;
        for (int kind = 0; kind < RUNTIME_KIND_COUNT; kind++)
            is_used |= key_set_has(&used_facts, (uintptr_t)module->runtime_facts[kind]);
        if (is_used)
            module->idle_sweeps = 0;
    }
    if (module_set_sweep(&recorder->modules, MAX_MODULE_IDLENESS))
        memset(recorder->resumer.rules, 0, sizeof(recorder->resumer.rules));
}

/** Begins a profile that has only what @p kept and the open waits need of the present one. */
static void renew_profile(struct recorder *recorder, struct profile_sample *kept, size_t count)
{
    SCOPED_DEINIT(copier)
    struct copier copier = { .from = recorder->profile, .to = profile_create() };
    copier.to->meta = copier_meta(&copier);
    for (size_t i = 0; i < count; i++)
        copier_adopt_sample(&copier, &kept[i]);
    tasks_move(&recorder->tasks, &copier);
    VEC_FOR_EACH (module, &recorder->modules.modules)
        (*module)->row = row_map_find(&copier.modules, (*module)->row);
    jit_shared_deinit(&recorder->jits);
    totals_deinit(&recorder->totals);
    recorder->profile = recorder->jits.profile = copier.to;
    for (size_t i = 0; i < count; i++)
        if (kept[i].weight)
            totals_add(&recorder->totals, &kept[i]);
}

struct period *recorder_cut(struct recorder *recorder, struct profile_sample *kept, size_t count)
{
    uint64_t length_ns = recorder->poll_ns - recorder->cut_ns;
    intake_tidy_tasks(recorder, MIN(exit_grace_ns, MAX_GRACE_CUTS * length_ns));
    recorder->flush_ns = recorder->poll_ns;
    VEC_FOR_EACH (task, &recorder->tasks.processes.tasks) {
        struct process *process = (struct process *)*task;
        if (process->jit)
            jit_cut(process->jit);
    }
    struct period *period = period_create(recorder->profile, &recorder->modules);
    renew_profile(recorder, kept, count);
    forget_unused(recorder);

    // The wall clock is read anew, because it may have been set, or the machine have slept.
    struct profile *profile = period->profile;
    profile_shift(profile, -(int64_t)tasks_profile_time(&recorder->tasks, recorder->cut_ns));
    profile->meta.duration_ns = length_ns;
    profile->meta.start_unix_ns =
        clock_read_ns(CLOCK_REALTIME) - (clock_now_ns() - recorder->cut_ns);
    recorder->cut_ns = recorder->poll_ns;
    return period;
}
