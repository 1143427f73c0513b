// Dispatches each event. A sample's walk is finished, and its script frames are named, on the way.
#include "record/intake.h"

#include "base/proc.h"
#include "record/live.h"
#include "record/stacks.h"
#include "record/teach.h"
#include "runtime/labels/stack.h"

enum {
    RESCAN_INTERVAL_NS = 200 * NS_PER_MS,
    RESCAN_BURST_NS = 500 * NS_PER_MS,
    RESCAN_REST_FACTOR = 50,
    RESCAN_PAUSE_PER_COST = 20,
    JITDUMP_PAUSE_PER_COST = 200,
    JITDUMP_LONGEST_PAUSE_NS = 500 * NS_PER_MS,
    RUNTIME_START_NS = 500 * NS_PER_MS,
};

/** Whether code may have come that the engine does not report, and a look is affordable. */
static bool may_have_new_code(const struct recorder *recorder, const struct space *space,
                              const struct event *event)
{
    return !recorder->engine->type->reports_generated_code &&
           event->time_ns > space->rescan_ns + space->rescan_cost_ns * RESCAN_PAUSE_PER_COST;
}

/** No sample ever falls in the mapping of a jitdump, so only looking now and then finds it. */
static bool may_have_new_jitdump(const struct recorder *recorder, const struct process *process,
                                 const struct event *event)
{
    const struct space *space = &process->space;
    uint64_t pause_ns =
        MIN(space->rescan_cost_ns * JITDUMP_PAUSE_PER_COST, JITDUMP_LONGEST_PAUSE_NS);
    return may_have_new_code(recorder, space, event) && process->jit &&
           jit_awaits_dump(process->jit) && event->time_ns > space->rescan_ns + pause_ns;
}

static bool is_rescan_due(const struct recorder *recorder, const struct process *process,
                          const struct event *event)
{
    const struct space *space = &process->space;
    if (space->is_stale || may_have_new_jitdump(recorder, process, event))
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

void intake_teach_runtimes(struct recorder *recorder, const struct process *process)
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
        intake_teach_runtimes(recorder, process);
}

static void decode_runtimes(struct recorder *recorder, struct process *process,
                            struct event_sample *sample)
{
    struct runtimes *runtimes = &process->runtimes;
    struct lent_process lent = { process_real_pid(process), &process->space };
    uint64_t end_sp =
        sample->items_size ? resumer_stack_end(&recorder->resumer, &process->space, sample) : 0;
    runtimes_decode(runtimes, &lent, sample, end_sp, &recorder->scripts);
    if (sample->is_capture_cut && sample->end == WALK_COMPLETE)
        sample->end = WALK_DEPTH_LIMIT;
    if (sample->end != WALK_KERNEL_ONLY &&
        sample->configs_serial != (runtimes->configs ? runtimes->configs->serial : 0))
        intake_teach_runtimes(recorder, process);
}

/** A runtime is asked for the name at most once a second, so a thread can still be renamed. */
static void name_thread(struct recorder *recorder, struct process *process, struct thread *thread,
                        const struct event *event, const struct event_sample *sample)
{
    if (!recorder->scripts.frames.count || event->time_ns < thread->next_naming_ns ||
        thread->task.id == process->task.id || !thread_wants_runtime_name(thread, process))
        return;
    struct lent_process lent = { process_real_pid(process), &process->space };
    struct runtime_thread found = runtimes_find_thread(&process->runtimes, &lent, sample);
    SCOPED_FREE char *name = found.name;
    if (!name) { // The younger the thread, the sooner it is worth another try.
        thread->next_naming_ns =
            event->time_ns + MIN(event->time_ns - thread->task.start_ns, NS_PER_S);
        return;
    }
    struct proc_identity identity = { .own_pid = (pid_t)thread->task.id };
    proc_read_identity((pid_t)thread->task.id, &identity);
    if (*name && found.own_tid == (uint32_t)identity.own_pid)
        tasks_give_runtime_name(&recorder->tasks, process, thread, name);
    if (found.own_tid) // A thread that has only just begun has yet to note it.
        thread->next_naming_ns = event->time_ns + NS_PER_S;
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

/** Walks again if a look at the process may explain what the first walk has met. */
static struct event_sample resume(struct recorder *recorder, struct process *process,
                                  const struct event *event)
{
    struct space *space = &process->space;
    uint32_t max_depth = recorder->options.engine.max_depth;
    struct event_sample sample = resumer_finish(&recorder->resumer, space, max_depth, event);
    if (rescan_for_wait(recorder, process, event))
        sample = resumer_finish(&recorder->resumer, space, max_depth, event);
    if (sample.end != WALK_BAD_RETURN || !may_have_new_code(recorder, space, event))
        return sample;
    space_rescan(space, &recorder->modules, event->pid);
    return resumer_finish(&recorder->resumer, space, max_depth, event);
}

static struct event_sample finish_walk(struct recorder *recorder, struct process *process,
                                       const struct event *event)
{
    struct space *space = &process->space;
    struct event checked = *event;
    checked.pid = process_real_pid(process);
    if (event->sample.end != WALK_KERNEL_ONLY && is_rescan_due(recorder, process, event)) {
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
    struct event_sample sample = resume(recorder, process, &checked);
    if (recorder->engine->type->cache &&
        (space->needs_teaching || sample.generation != space->generation)) {
        recorder->counts.new_images += space->taught_image != sample.image;
        teach_ranges(recorder->engine, space, sample.image, event->time_ns);
    }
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

static void keep_sample(struct recorder *recorder, const struct profile_sample *sample)
{
    struct profile *profile = recorder->profile;
    vec_push(&profile->samples, *sample);
    totals_add(&recorder->totals, sample);
    recorder->counts.samples += sample->weight;
    if (recorder->options.on_sample)
        recorder->options.on_sample(recorder->options.context, profile, sample);
}

void intake_keep_waited(struct recorder *recorder)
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
    name_thread(recorder, process, thread, event, &finished);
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
    if (process->jit)
        jit_find_dump(process->jit, space);
}

static void on_labels(struct recorder *recorder, const struct event *event)
{
    struct process *process = tasks_process(&recorder->tasks, event);
    struct runtime_config config = { 0 };
    memcpy(config.words, &(struct labels_config){ event->tls_offset },
           sizeof(struct labels_config));
    runtimes_set(&process->runtimes, RUNTIME_LABELS, &config);
    intake_teach_runtimes(recorder, process);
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

void intake_event(void *context, const struct event *event)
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

void intake_tend_processes(struct recorder *recorder)
{
    VEC_FOR_EACH (task, &recorder->tasks.processes.tasks) {
        struct process *process = (struct process *)*task;
        tidy_jit(recorder, process);
        if (!process->task.end_ns && process->runtimes.next_try_ns) {
            configure_runtimes(recorder, process);
            recorder->counts.runtime_waits +=
                recorder->poll_ns < process->runtimes.pending_since_ns + RUNTIME_START_NS;
        }
    }
}

void intake_tidy_tasks(struct recorder *recorder, uint64_t grace_ns)
{
    uint64_t now = recorder->poll_ns;
    tasks_end_vanished(&recorder->tasks, clock_now_ns());
    tasks_cut_waits(&recorder->tasks, now);
    intake_keep_waited(recorder);
    tasks_forget_ended(&recorder->tasks, now - MIN(now, grace_ns));
}
