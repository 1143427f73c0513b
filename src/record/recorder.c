// Dispatches an engine's events, and decides when the profile is written.
#include "record/recorder.h"

#include <sys/utsname.h>

#include "base/boot_id.h"
#include "base/clock.h"
#include "base/proc.h"
#include "profile/writer.h"
#include "record/live.h"
#include "record/resume.h"
#include "record/stacks.h"
#include "record/teach.h"
#include "runtime/labels/stack.h"
#include "symbols/symbols.h"

enum {
    FLUSH_INTERVAL_NS = 800 * NS_PER_MS, // with an engine's delay, a crash costs under a second
    RESCAN_INTERVAL_NS = 200 * NS_PER_MS,
    RESCAN_BURST_NS = 500 * NS_PER_MS,
    RESCAN_REST_FACTOR = 50,
    RESCAN_PAUSE_PER_COST = 20,
    RUNTIME_START_NS = 500 * NS_PER_MS,

    // In cuts:
    MAX_MODULE_IDLENESS = 6,
    MAX_DECODER_AGE = 12,
    MAX_GRACE_CUTS = 20,
};

/** How long samples may follow an exit: freeing a huge address space takes seconds. */
static const uint64_t exit_grace_ns = 10 * NS_PER_S;

struct recorder {
    struct engine *engine;
    struct recorder_options options;
    struct profile *profile;
    struct profile_writer *writer;
    uint64_t flush_ns, poll_ns, cut_ns;
    uint64_t doubt_end_ns; // Samples before this time may have run in mappings that were lost.
    uint64_t rescan_allowance_ns; // the time up to which the budget for extra rescans is spent
    bool has_command_ended;

    struct module_set modules;
    struct tasks tasks;
    struct jit_shared jits;
    struct resumer resumer;
    struct runtime_stack scripts;
    struct recorder_counts counts;
    VEC(uint64_t) stack_weights; // for each stack, running and then waiting
};

/** Whether code may have come that the engine does not report, and a look is affordable. */
static bool may_have_new_code(const struct recorder *recorder, const struct space *space,
                              const struct event *event)
{
    return !recorder->engine->type->reports_generated_code &&
           event->time_ns > space->rescan_ns + space->rescan_cost_ns * RESCAN_PAUSE_PER_COST;
}

static bool is_rescan_due(const struct recorder *recorder, const struct space *space,
                          const struct event *event)
{
    if (space->is_stale)
        return true;
    // Code that the dynamic loader does not know may be from a file, or be described in one.
    if (may_have_new_code(recorder, space, event) &&
        stacks_have_generated(space, &event->sample, true))
        return true;
    if (event->sample.end != WALK_SUSPENDED ||
        event->time_ns < space->rescan_ns + RESCAN_INTERVAL_NS)
        return false;
    // Even an engine that reports mappings misses some: after mremap(), or a set-user-id exec.
    return !recorder->engine->type->reports_generated_code ||
           !space_find(space, walk_address(event->sample.walk));
}

static void teach_runtimes(struct recorder *recorder, const struct process *process)
{
    recorder->engine->type->teach_runtimes(recorder->engine, process->task.id,
                                           process->task.start_ns, process->runtimes.configs);
}

static void configure_runtimes(struct recorder *recorder, struct process *process)
{
    const struct runtime_configs *configs = process->runtimes.configs;
    if (recorder->engine->type->reads_own_labels || (configs && configs->of[RUNTIME_LABELS].serial))
        process->runtimes.instances[RUNTIME_LABELS].is_pending = false;
    for (int kind = 0; recorder->engine->type->prepare_runtime && kind < RUNTIME_KIND_COUNT;
         kind++) {
        bool *is_pending = &process->runtimes.instances[kind].is_pending;
        *is_pending =
            *is_pending && recorder->engine->type->prepare_runtime(recorder->engine, kind);
    }
    struct lent_process lent = { process_real_pid(process), &process->space };
    if (runtimes_configure(&process->runtimes, &lent, recorder->profile))
        teach_runtimes(recorder, process);
}

static void decode_runtimes(struct recorder *recorder, struct process *process,
                            struct event_sample *sample)
{
    struct runtimes *runtimes = &process->runtimes;
    struct lent_process lent = { process_real_pid(process), &process->space };
    runtimes_decode(runtimes, &lent, sample, &recorder->scripts);
    if (sample->is_capture_cut && sample->end == WALK_COMPLETE)
        sample->end = WALK_DEPTH_LIMIT;
    if (sample->end != WALK_KERNEL_ONLY &&
        sample->configs_serial != (runtimes->configs ? runtimes->configs->serial : 0))
        teach_runtimes(recorder, process);
}

/** A wait may be repeated for hours, so code that was loaded just before it is worth a rescan. */
static bool rescan_for_wait(struct recorder *recorder, struct process *process,
                            const struct event *event)
{
    uint64_t now = clock_now_ns();
    if (event->type != EVENT_WAIT || !recorder->resumer.has_met_unknown_code ||
        recorder->engine->type->reports_generated_code ||
        process->space.rescan_ns > event->time_ns ||
        recorder->rescan_allowance_ns > now + RESCAN_BURST_NS)
        return false;
    space_rescan(&process->space, &recorder->modules, process_real_pid(process));
    runtimes_detect(&process->runtimes, &process->space);
    recorder->rescan_allowance_ns =
        MAX(recorder->rescan_allowance_ns, now) + (clock_now_ns() - now) * RESCAN_REST_FACTOR;
    return true;
}

static struct event_sample finish_walk(struct recorder *recorder, struct process *process,
                                       const struct event *event)
{
    struct space *space = &process->space;
    struct event checked = *event;
    checked.pid = process_real_pid(process);
    if (event->sample.end != WALK_KERNEL_ONLY && is_rescan_due(recorder, space, event)) {
        space_rescan(space, &recorder->modules, checked.pid);
        runtimes_detect(&process->runtimes, space);
    }
    stacks_cut_stale(space, &checked.sample);
    // A rescan may have replaced the code, and no walk through it would get far enough to teach.
    if (checked.sample.end == WALK_STALE_RULES && space->taught_image && space->needs_teaching)
        teach_ranges(recorder->engine, space, space->taught_image, event->time_ns);
    if (checked.sample.end != WALK_SUSPENDED)
        return checked.sample;

    recorder->counts.resumed += event->sample.weight;
    struct event_sample sample =
        resumer_finish(&recorder->resumer, space, recorder->options.engine.max_depth, &checked);
    if (rescan_for_wait(recorder, process, event))
        sample =
            resumer_finish(&recorder->resumer, space, recorder->options.engine.max_depth, &checked);
    if (sample.end == WALK_BAD_RETURN && may_have_new_code(recorder, space, event)) {
        space_rescan(space, &recorder->modules, checked.pid);
        sample =
            resumer_finish(&recorder->resumer, space, recorder->options.engine.max_depth, &checked);
    }
    if (recorder->engine->type->cache &&
        (space->needs_teaching || sample.generation != space->generation))
        teach_ranges(recorder->engine, space, sample.image, event->time_ns);
    return sample;
}

static void advance_jit(struct recorder *recorder, struct process *process, struct thread *thread,
                        const struct event_sample *sample, uint64_t time_ns)
{
    if (!process->jit && !stacks_have_generated(&process->space, sample, false))
        return;
    process->jit = process->jit ?: jit_create(&recorder->jits);
    struct jit_process lent = process_for_jit(process);
    uint64_t era = jit_advance(process->jit, &lent, time_ns);
    if (thread->last_jit_era != era)
        thread->last_stack.count = 0;
    thread->last_jit_era = era;
}

/** A Dart VM writes its perf map, or has none, whether it gets a sample or not. */
static void tidy_jit(struct recorder *recorder, struct process *process)
{
    if (process->task.end_ns || !process->runtimes.instances[RUNTIME_DART].facts)
        return;
    process->jit = process->jit ?: jit_create(&recorder->jits);
    struct jit_process lent = process_for_jit(process);
    jit_tidy(process->jit, &lent);
}

static void add_to_totals(struct recorder *recorder, const struct profile_sample *sample)
{
    vec_resize(&recorder->stack_weights, 2 * recorder->profile->stacks.count);
    recorder->stack_weights.items[2 * (size_t)sample->stack + sample->is_waiting] += sample->weight;
}

static void keep_sample(struct recorder *recorder, const struct profile_sample *sample)
{
    struct profile *profile = recorder->profile;
    vec_push(&profile->samples, *sample);
    add_to_totals(recorder, sample);
    recorder->counts.samples += sample->weight;
    if (recorder->options.on_sample)
        recorder->options.on_sample(recorder->options.context, profile, sample);
}

static void keep_waited(struct recorder *recorder)
{
    VEC_FOR_EACH (sample, &recorder->tasks.waited)
        keep_sample(recorder, sample);
    recorder->tasks.waited.count = 0;
}

static void on_wake(struct recorder *recorder, const struct event *event)
{
    struct thread *thread = tasks_find_thread(&recorder->tasks, event);
    if (!thread || !thread->wait.is_open)
        return;
    thread->wait.carry_ns += (int64_t)event->unseen_ns;
    tasks_end_wait(&recorder->tasks, thread, event->time_ns);
}

static void on_sample(struct recorder *recorder, const struct event *event)
{
    struct profile *profile = recorder->profile;
    struct process *process = tasks_process(&recorder->tasks, event);
    struct thread *thread = tasks_thread(&recorder->tasks, process, event);
    struct event_sample finished = finish_walk(recorder, process, event);
    if (event->time_ns < recorder->doubt_end_ns && finished.end != WALK_KERNEL_ONLY)
        finished.end = WALK_STALE_RULES;
    decode_runtimes(recorder, process, &finished);
    advance_jit(recorder, process, thread, &finished, event->time_ns);

    struct profile_sample sample = {
        .time_ns = tasks_profile_time(&recorder->tasks, event->time_ns),
        .thread = tasks_thread_row(&recorder->tasks, process, thread),
        .stack = stacks_intern(profile, &recorder->modules, process, thread, &finished,
                               &recorder->scripts),
        .weight = finished.weight,
        .tag = profile_intern_string(profile, recorder->scripts.tag ?: ""),
        .is_waiting = event->type == EVENT_WAIT || finished.is_waiting,
    };
    uint64_t period_ns = profile->meta.period_ns;
    if (event->type == EVENT_WAIT && wait_is_same(&thread->wait, &sample)) {
        if (finished.end == WALK_COMPLETE ||
            profile->stacks.items[thread->wait.sample.stack].end != WALK_COMPLETE)
            wait_revise(&thread->wait, &sample);
        return;
    }
    if (event->type == EVENT_WAIT || (!sample.is_waiting && sample.time_ns > thread->wait.start_ns))
        tasks_end_wait(&recorder->tasks, thread, event->time_ns);
    if (event->type == EVENT_WAIT) {
        wait_open(&thread->wait, &sample, period_ns);
        return;
    }
    sample.time_ns -= MIN(sample_last_ns(&sample, period_ns) - sample.time_ns, sample.time_ns);
    keep_sample(recorder, &sample);
}

static void on_map(struct recorder *recorder, const struct event *event)
{
    struct process *process = tasks_process(&recorder->tasks, event);
    struct space *space = &process->space;
    if (space_map(space, &recorder->modules, event) && space->taught_image)
        teach_ranges(recorder->engine, space, space->taught_image, event->time_ns);
    runtimes_detect(&process->runtimes, space);
}

static void on_labels(struct recorder *recorder, const struct event *event)
{
    struct process *process = tasks_process(&recorder->tasks, event);
    struct runtime_config config = { 0 };
    memcpy(config.words, &(struct labels_config){ event->tls_offset },
           sizeof(struct labels_config));
    runtimes_set(&process->runtimes, RUNTIME_LABELS, &config);
    teach_runtimes(recorder, process);
}

static void on_lost_mappings(struct recorder *recorder)
{
    profile_add_note(recorder->profile, "The recorder fell behind and missed some changes to "
                                        "processes. The stacks of that time count as truncated.");
    recorder->doubt_end_ns = clock_now_ns();
    VEC_FOR_EACH (task, &recorder->tasks.processes.tasks)
        ((struct process *)*task)->space.is_stale = true;
}

static void on_thread_exit(struct recorder *recorder, const struct event *event)
{
    tasks_update(&recorder->tasks, event);
    // We run late, and may have taught the engine after it had cleared up behind the process.
    const struct process *process = tasks_process(&recorder->tasks, event);
    if (process->task.end_ns && process->runtimes.configs)
        recorder->engine->type->teach_runtimes(recorder->engine, event->pid, process->task.start_ns,
                                               NULL);
}

static void on_event(void *context, const struct event *event)
{
    struct recorder *recorder = context;
    switch (event->type) {
    case EVENT_SAMPLE:
    case EVENT_WAIT:
        on_sample(recorder, event);
        break;
    case EVENT_WAKE:
        on_wake(recorder, event);
        break;
    case EVENT_MAP:
        on_map(recorder, event);
        break;
    case EVENT_FILE:
        module_set_pin(&recorder->modules, event);
        break;
    case EVENT_LABELS:
        on_labels(recorder, event);
        break;
    case EVENT_LIVE:
        live_event_handle(&recorder->tasks, &recorder->modules, event);
        break;
    case EVENT_LOST_SAMPLES:
        recorder->counts.lost += event->lost_weight;
        vec_push(&recorder->profile->losses,
                 (struct profile_loss){ tasks_profile_time(&recorder->tasks, event->time_ns),
                                        event->lost_weight });
        break;
    case EVENT_LOST_MAPPINGS:
        on_lost_mappings(recorder);
        break;
    case EVENT_NOTE:
        profile_add_note(recorder->profile, "%s", event->text);
        break;
    case EVENT_FORK:
    case EVENT_EXEC:
    case EVENT_THREAD:
    case EVENT_NAME:
    case EVENT_NAMESPACE:
        tasks_update(&recorder->tasks, event);
        break;
    case EVENT_EXIT:
        on_thread_exit(recorder, event);
        break;
    }
}

static void describe_run(struct recorder *recorder)
{
    struct profile *profile = recorder->profile;
    struct utsname system = { 0 };
    uname(&system);
    SCOPED_FREE char *release = alloc_format("%s %s", system.sysname, system.release);
    char boot_id[BOOT_ID_SIZE];

    profile->meta = (struct profile_meta){
        .engine = profile_intern_string(profile, recorder->engine->type->name),
        .command = profile_intern_string(profile, recorder->options.command),
        .arch = profile_intern_string(profile, ARCH_NAME),
        .system = profile_intern_string(profile, release),
        .boot_id = profile_intern_string(profile, boot_id_read(boot_id)),
        .mode = recorder->options.engine.is_wall ? PROFILE_MODE_WALL : PROFILE_MODE_CPU,
        .period_ns = recorder->options.engine.period_ns,
        .start_unix_ns = clock_read_ns(CLOCK_REALTIME),
        .host = profile_intern_string(profile, recorder->options.host ?: ""),
        .service = profile_intern_string(profile, recorder->options.service ?: ""),
    };
}

static struct cairn_error *flush(struct recorder *recorder)
{
    recorder->flush_ns = clock_now_ns();
    recorder->profile->meta.duration_ns = tasks_profile_time(&recorder->tasks, recorder->flush_ns);
    if (recorder->writer)
        return profile_writer_flush(recorder->writer, recorder->profile);
    if (!recorder->options.host)
        profile_clear_events(recorder->profile);
    return NULL;
}

struct cairn_error *recorder_create(struct engine *engine, const struct recorder_options *options,
                                    struct recorder **out)
{
    SCOPED(recorder) struct recorder *recorder = alloc_zeroed(1, sizeof(*recorder));
    recorder->engine = recorder->resumer.engine = engine;
    recorder->options = *options;
    recorder->profile = profile_create();
    recorder->tasks = (struct tasks){ .profile = recorder->profile, .start_ns = clock_now_ns() };
    recorder->jits = (struct jit_shared){ .profile = recorder->profile,
                                          .modules = &recorder->modules,
                                          .added_flag = options->added_flag };
    recorder->cut_ns = recorder->poll_ns = recorder->tasks.start_ns;
    recorder->tasks.wants_containers = recorder->modules.is_frugal = options->host;
    describe_run(recorder);

    struct cairn_error *err;
    if ((options->output_fd >= 0 &&
         (err = profile_writer_create(options->output_fd, &recorder->writer))) ||
        (err = flush(recorder)))
        return err;
    *out = TAKE(recorder);
    return NULL;
}

void recorder_destroy(struct recorder *recorder)
{
    resumer_deinit(&recorder->resumer);
    vec_deinit(&recorder->scripts.frames);
    tasks_deinit(&recorder->tasks);
    jit_shared_deinit(&recorder->jits);
    module_set_deinit(&recorder->modules);
    vec_deinit(&recorder->stack_weights);
    profile_writer_release(&recorder->writer);
    profile_destroy(recorder->profile);
    free(recorder);
}

static void tidy_tasks(struct recorder *recorder, uint64_t grace_ns)
{
    uint64_t now = recorder->poll_ns;
    tasks_end_vanished(&recorder->tasks, clock_now_ns());
    tasks_cut_waits(&recorder->tasks, now);
    keep_waited(recorder);
    tasks_forget_ended(&recorder->tasks, now - MIN(now, grace_ns));
}

struct cairn_error *recorder_poll(struct recorder *recorder)
{
    uint64_t now = recorder->poll_ns = clock_now_ns();
    recorder->engine->type->drain(recorder->engine, &(struct event_sink){ on_event, recorder });
    VEC_FOR_EACH (task, &recorder->tasks.processes.tasks) {
        struct process *process = (struct process *)*task;
        tidy_jit(recorder, process);
        if (!process->task.end_ns && process->runtimes.next_try_ns) {
            configure_runtimes(recorder, process);
            recorder->counts.runtime_waits +=
                now < process->runtimes.pending_since_ns + RUNTIME_START_NS;
        }
    }
    keep_waited(recorder);
    if (now - recorder->flush_ns < (recorder->options.host ? exit_grace_ns : FLUSH_INTERVAL_NS))
        return NULL;
    tidy_tasks(recorder, exit_grace_ns);
    return flush(recorder);
}

const struct profile *recorder_resolve(struct recorder *recorder, struct symbols_cache *cache)
{
    symbols_resolve(recorder->profile,
                    &(struct symbols_source){ module_set_lend_file, &recorder->modules, cache });
    return recorder->profile;
}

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
            teach_runtimes(recorder, process);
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
            is_used |=
                key_set_find(&used_facts, (uintptr_t)module->runtime_facts[kind]) != INDEX_NONE;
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
    vec_deinit(&recorder->stack_weights);
    recorder->profile = recorder->jits.profile = copier.to;
    for (size_t i = 0; i < count; i++)
        if (kept[i].weight)
            add_to_totals(recorder, &kept[i]);
}

struct period *recorder_cut(struct recorder *recorder, struct profile_sample *kept, size_t count)
{
    uint64_t length_ns = recorder->poll_ns - recorder->cut_ns;
    tidy_tasks(recorder, MIN(exit_grace_ns, MAX_GRACE_CUTS * length_ns));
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

void recorder_mark_command_ended(struct recorder *recorder)
{
    recorder->has_command_ended = true;
}

/** Not every exit is reported, and an orphan may stay a zombie for long. */
static bool is_running(const struct task *task)
{
    return !task->end_ns && proc_live_thread((pid_t)task->id);
}

static void note_survivors(struct recorder *recorder)
{
    size_t count = 0;
    VEC_FOR_EACH (task, &recorder->tasks.processes.tasks)
        count += is_running(*task);
    if (count)
        profile_add_note(recorder->profile,
                         "%zu of the command's processes %s still running when it ended. To "
                         "record the rest, have the command wait for %s.",
                         count, count == 1 ? "was" : "were", count == 1 ? "it" : "them");
}

void recorder_stop(struct recorder *recorder)
{
    uint64_t now = recorder->poll_ns = clock_now_ns();
    recorder->engine->type->stop(recorder->engine, &(struct event_sink){ on_event, recorder });
    tasks_cut_waits(&recorder->tasks, now);
    keep_waited(recorder);
    if (recorder->has_command_ended)
        note_survivors(recorder);
    VEC_FOR_EACH (task, &recorder->tasks.processes.tasks) {
        struct process *process = (struct process *)*task;
        SCOPED(jit) struct jit *finished = TAKE(process->jit);
    }
}

struct cairn_error *recorder_finish(struct recorder *recorder)
{
    recorder_stop(recorder);
    struct cairn_error *err = flush(recorder); // Symbols can take a while; the samples are safe.
    recorder_resolve(recorder, NULL);
    period_mark_foreign_sources(recorder->profile);
    return err || !recorder->writer ? err
                                    : profile_writer_finish(recorder->writer, recorder->profile);
}

const struct recorder_counts *recorder_counts(const struct recorder *recorder)
{
    return &recorder->counts;
}

struct profile *recorder_totals(struct recorder *recorder)
{
    struct profile *profile = recorder->profile;
    profile->samples.count = profile->losses.count = 0;
    for (size_t i = 0; i < recorder->stack_weights.count; i++) {
        for (uint64_t left = recorder->stack_weights.items[i]; left;) {
            struct profile_sample total = { .stack = i / 2,
                                            .weight = MIN(left, UINT32_MAX),
                                            .is_waiting = i % 2 };
            vec_push(&profile->samples, total);
            left -= total.weight;
        }
    }
    if (recorder->counts.lost)
        vec_push(&profile->losses, (struct profile_loss){ .weight = recorder->counts.lost });
    return profile;
}
