// A tick that finds a thread on a processor stands for the time since the last tick, which is right
// on average however the thread's work is spread. The scheduler's counts then correct the totals: a
// sample also takes a part of what the thread's earlier ones have missed, or have had too much.
#include "engine/ptrace/sampler.h"

#include <errno.h>
#include <sched.h>

#include "base/random.h"
#include "engine/ptrace/mappings.h"
#include "engine/ptrace/strays.h"

enum {
    // Threads that have not run for this long are not looked at, unless there are only a few. The
    // clock of their process shows when one does, and then all are, within a share of the time.
    DORMANT_NS = 500 * NS_PER_MS,
    FEW_THREADS = 16,
    AUDIT_INTERVAL_NS = 10 * NS_PER_MS,
    LONGEST_AUDIT_INTERVAL_NS = 500 * NS_PER_MS,
    AUDIT_SHARE = 100,

    // Debts, in periods. A small one is left, and of a large one all is taken at once.
    SMALL_DEBT = 1,
    LARGE_DEBT = 32,
    DEBT_PARTS = 8,
    ESTATE_PARTS = 4,

    STALE_NS = 200 * NS_PER_US, // A thread that was running so long ago may be deep in a wait.
    SLACK_NS = 20 * NS_PER_US,
    SPIN_NS = 60 * NS_PER_US,
    INFANCY_NS = 2 * NS_PER_MS, // A fork is left alone so long: it may ask to be traced.
    REST_FACTOR = 4,            // After a stop, a thread is left alone this many times as long.
};

static int64_t period_of(const struct sampler *sampler)
{
    return (int64_t)sampler->targets->options.period_ns;
}

static uint32_t periods_in(struct sampler *sampler, int64_t time_ns)
{
    int64_t period_ns = period_of(sampler);
    return time_ns <= 0 || !period_ns
               ? 0
               : (time_ns + random_below(&sampler->random, period_ns)) / period_ns;
}

/** The part of a thread's debt that a sample takes. */
static int64_t instalment(int64_t debt_ns, int64_t period_ns)
{
    int64_t size_ns = MAX(llabs(debt_ns) - SMALL_DEBT * period_ns, 0);
    int64_t part_ns = size_ns / DEBT_PARTS;
    return debt_ns < 0 ? -part_ns : MAX(part_ns, size_ns - LARGE_DEBT * period_ns);
}

/** What the ticks since the request, @p age_ns ago, would have given a thread that has stopped. */
static int64_t find_due(const struct sampler *sampler, const struct target_thread *thread,
                        const struct stop *stop, int64_t age_ns)
{
    int64_t used_ns = (int64_t)(thread->usage.cpu_ns - thread->asked_usage.cpu_ns);
    int64_t queued_ns = (int64_t)(thread->usage.queued_ns - thread->asked_usage.queued_ns);
    if (stop->is_second)
        return used_ns;
    // One that has queued for longer than that was not on a processor at the tick.
    if (queued_ns > age_ns + SLACK_NS)
        return 0;
    // It stops only on its way out of the kernel, so ticks may have passed at this very place.
    int64_t period_ns = period_of(sampler), late_ns = MIN(age_ns - queued_ns, used_ns);
    return (int64_t)thread->asked_for_ns + late_ns / period_ns * period_ns;
}

/**
 * A thread that queues stands where it was woken, or where the scheduler's tick has found it, which
 * may be in step with its work. That is used only if no better sample comes.
 */
static bool is_last_resort(const struct sampler *sampler, const struct target_thread *thread,
                           const struct stop *stop)
{
    int64_t period_ns = period_of(sampler);
    return thread->debt_ns >= LARGE_DEBT * period_ns ||
           (!call_is_returning(&stop->regs) &&
            (int64_t)(thread->usage.cpu_ns - thread->caught_cpu_ns) >= DEBT_PARTS * period_ns);
}

static bool is_spared(const struct target_thread *thread)
{
    return thread->usage.cpu_ns < thread->spared_cpu_ns;
}

/**
 * A call that computes for longer than a period, and starts over at each stop, would never end. So
 * it is given twice as long each time. Unlike a call that waits, it has not slept in between.
 */
static void notice_setback(struct target_thread *thread, const struct stop *stop)
{
    uint64_t hash =
        call_starts_over(&stop->regs) ? hash_bytes(0, &stop->regs, sizeof(stop->regs)) : 0;
    long sleeps = hash ? proc_status_number(thread->tid, "voluntary_ctxt_switches:") : 0;
    uint64_t cpu_ns = thread->usage.cpu_ns;
    if (hash && hash == thread->setback_hash && sleeps <= thread->setback_sleeps + 1) // our stop
        thread->spared_cpu_ns = cpu_ns + 2 * (cpu_ns - thread->setback_cpu_ns);
    thread->setback_hash = hash;
    thread->setback_cpu_ns = cpu_ns;
    thread->setback_sleeps = sleeps;
}

/** The periods on a processor that the sample of a stopped thread stands for. */
static uint32_t weigh(struct sampler *sampler, struct target_thread *thread,
                      const struct stop *stop, int64_t age_ns)
{
    int64_t period_ns = period_of(sampler), due_ns = find_due(sampler, thread, stop, age_ns);
    if ((call_was_waiting(stop->tid, &stop->regs) && !is_spared(thread)) ||
        (!due_ns && !is_last_resort(sampler, thread, stop)))
        return 0;
    if (due_ns)
        thread->caught_cpu_ns = thread->usage.cpu_ns;

    if (thread->is_newborn) { // It stands for the short threads that no tick has found.
        int64_t share_ns = thread->process->estate_ns / ESTATE_PARTS;
        thread->process->estate_ns -= share_ns;
        thread->debt_ns += share_ns;
        due_ns = MAX(due_ns + share_ns, 0);
        thread->is_newborn = false;
    }
    due_ns = MIN(due_ns, MAX(thread->debt_ns, period_ns));
    return periods_in(sampler, due_ns + instalment(thread->debt_ns - due_ns, period_ns));
}

static void send_sample(struct sampler *sampler, const struct event *event)
{
    struct targets *targets = sampler->targets;
    if (!event->sample.weight || link_send_sample(targets->link, event))
        return;
    targets->link->shared->lost_weight += event->sample.weight;
    outside_discard(targets->outside);
}

static void end_wait(struct sampler *sampler, struct target_thread *thread)
{
    struct event event = target_event(thread, EVENT_WAKE, thread->counted_ns);
    if (thread->has_wait)
        link_send(sampler->targets->link, &event);
    thread->has_wait = false;
}

static void lose(struct sampler *sampler, struct target_thread *thread, int64_t time_ns)
{
    uint32_t weight = periods_in(sampler, time_ns);
    sampler->targets->link->shared->lost_weight += weight;
    thread->debt_ns -= weight * period_of(sampler);
}

static void lose_wall_time(struct sampler *sampler, struct target_thread *thread, uint64_t now)
{
    end_wait(sampler, thread);
    sampler->targets->link->shared->lost_weight +=
        periods_in(sampler, (int64_t)(now - thread->counted_ns));
    thread->counted_ns = MAX(now, thread->counted_ns);
}

/** For a thread that runs, and cannot be stopped. */
static void lose_open_time(struct sampler *sampler, struct target_thread *thread, uint64_t now)
{
    if (sampler->targets->options.is_wall)
        lose_wall_time(sampler, thread, now);
    else
        lose(sampler, thread, thread->debt_ns);
}

/** Reports the mappings that a sample needs. False if its code may be gone by now. */
static bool prepare_recorder(struct sampler *sampler, struct target_thread *thread,
                             const struct event_sample *sample, uint64_t image, bool has_mappings)
{
    struct targets *targets = sampler->targets;
    struct proc_stat stat;
    targets_read_stat(targets, thread, &stat);
    if (thread->process->image == image &&
        (has_mappings || !sample->walk || mappings_update(targets, thread, walk_pc(sample->walk))))
        return true;
    outside_discard(targets->outside);
    return false;
}

static enum outside_result read_blocked(struct sampler *sampler, struct target_thread *thread,
                                        struct event_sample *sample)
{
    uint64_t turns, image = thread->process->image;
    enum outside_result result = outside_sample_blocked(
        sampler->targets->outside, thread->process->pid, thread->tid, sample, &turns);
    return result == OUTSIDE_BLOCKED && !prepare_recorder(sampler, thread, sample, image, false)
               ? OUTSIDE_RUNNING
               : result;
}

static void begin_wait(struct sampler *sampler, struct target_thread *thread, uint64_t now)
{
    struct targets *targets = sampler->targets;
    struct event event = target_event(thread, EVENT_WAIT, thread->counted_ns);
    enum outside_result result = read_blocked(sampler, thread, &event.sample);
    thread->needs_wait = true;
    if (result == OUTSIDE_RUNNING)
        return;
    if (result == OUTSIDE_HIDDEN) {
        event.sample =
            (struct event_sample){ .end = WALK_KERNEL_ONLY, .kernel_label = "(hidden wait)" };
        link_send(targets->link, &event);
    } else if (!link_send_sample(targets->link, &event)) {
        outside_discard(targets->outside);
        lose_wall_time(sampler, thread, now);
        return;
    }
    thread->has_wait = true;
    thread->needs_wait = false;
    thread->counted_ns = MAX(now, thread->counted_ns);
}

static void note_refusal(struct sampler *sampler, struct target_thread *thread)
{
    if (sampler->has_noted_refusal)
        return;
    sampler->has_noted_refusal = true;
    SCOPED_FREE char *note = alloc_format(
        "%s (process %d) could not be traced at times, and those samples are lost: %s.",
        thread->name, thread->process->pid,
        proc_status_number(thread->tid, "TracerPid:") > 0
            ? "another tracer had it"
            : "it has other privileges, or kernel.yama.ptrace_scope forbids it");
    link_send(sampler->targets->link, &(struct event){ .type = EVENT_NOTE, .text = note });
}

static void note_strays(struct sampler *sampler, struct target_thread *thread)
{
    if (sampler->has_noted_strays)
        return;
    sampler->has_noted_strays = true;
    SCOPED_FREE char *note = alloc_format(
        "Samples of %s (thread %d) are lost around the start and end of its child processes: to "
        "stop it then could make another thread's call fail. The other engines have no such gaps.",
        thread->name, thread->tid);
    link_send(sampler->targets->link, &(struct event){ .type = EVENT_NOTE, .text = note });
}

static void ask(struct sampler *sampler, struct target_thread *thread, uint64_t due_ns,
                uint64_t span_ns)
{
    thread->asked_ns = due_ns;
    thread->asked_for_ns = span_ns;
    thread->asked_usage = thread->usage;
    thread->asked_image = thread->process->image;
    // A main thread that an exec has killed refuses too, but by then its id is its successor's.
    struct proc_stat stat;
    for (int tries = 0; tries < 2; tries++)
        if (holds_request(sampler->holds, thread->process->pid, thread->tid) != EPERM ||
            !targets_read_stat(sampler->targets, thread, &stat) || stat.is_done_with_user_code)
            return;
    note_refusal(sampler, thread);
    lose_open_time(sampler, thread, due_ns);
}

static bool has_run(const struct target_thread *thread)
{
    return thread->usage.turns != thread->parked.turns ||
           thread->usage.cpu_ns != thread->parked.cpu_ns;
}

/** A request to stop would break off a core dump, or what a worker of the kernel is doing. */
static bool may_stop(const struct target_thread *thread, const struct proc_stat *stat, uint64_t now)
{
    const struct target *process = thread->process;
    bool is_infant = stat->is_fresh_fork && thread->tid == process->pid && thread->is_newborn &&
                     now < process->start_ns + thread->usage.queued_ns + INFANCY_NS;
    return !stat->is_done_with_user_code && !is_infant && now >= thread->rest_ns;
}

static void look(struct sampler *sampler, struct target_thread *thread, uint64_t due_ns,
                 uint64_t span_ns)
{
    struct targets *targets = sampler->targets;
    struct target *process = thread->process;
    if (thread->has_wait)
        thread->counted_ns = MAX(thread->counted_ns, process->quiet_ns);
    const struct hold *hold = holds_find(sampler->holds, thread->tid);
    if ((hold && !hold->is_finishing && due_ns - thread->asked_ns < AUDIT_INTERVAL_NS) ||
        !targets_read_usage(thread))
        return;
    if (!has_run(thread) && !(thread->needs_wait && targets->options.is_wall)) {
        if (thread->has_wait)
            thread->counted_ns = MAX(thread->counted_ns, due_ns);
        return;
    }

    uint64_t now = clock_now_ns();
    struct proc_stat stat;
    if (!targets_read_stat(targets, thread, &stat) || !process->start_ns)
        return;
    bool is_runnable = stat.state == 'R';
    if (is_runnable || (thread->has_slept && has_run(thread)))
        target_watch(thread, now + DORMANT_NS);
    else if (!thread->has_slept) // Many threads go to sleep once, and for good.
        thread->watched_ns = now + TARGET_BRIEF_WATCH_NS;
    thread->has_slept |= !is_runnable;

    if (!is_runnable) {
        thread->parked = thread->usage;
        thread->spared_cpu_ns = 0;
        strays_see_sleep(thread, &stat, now);
        if (targets->options.is_wall)
            begin_wait(sampler, thread, due_ns);
        if (thread->needs_wait && targets->options.is_wall)
            target_watch(thread, now + TARGET_BRIEF_WATCH_NS);
    } else if (is_spared(thread)) {
        lose_open_time(sampler, thread, due_ns);
    } else if (hold || !may_stop(thread, &stat, now)) {
        return;
    } else if (strays_forbid_stop(thread, now)) {
        note_strays(sampler, thread);
        lose_open_time(sampler, thread, due_ns);
    } else if (clock_now_ns() - now < STALE_NS) {
        ask(sampler, thread, due_ns, span_ns);
        sampler->expects_stop |= stat.processor != sched_getcpu();
    }
}

/** A watch lasts to the next tick at least, however late that comes. */
static bool is_dormant(const struct sampler *sampler, uint64_t watched_ns)
{
    return sampler->targets->thread_count > FEW_THREADS && watched_ns < sampler->last_tick_ns;
}

static void look_at_all(struct sampler *sampler, struct target *process, bool wants_dormant,
                        uint64_t due_ns, uint64_t span_ns)
{
    // Looking may add a thread. Threads that stop meanwhile are not kept waiting.
    for (size_t i = 0; i < process->threads.count; i++) {
        struct target_thread *thread = process->threads.items[i];
        if (is_dormant(sampler, thread->watched_ns) != wants_dormant)
            continue;
        if (sampler->holds->list.count) {
            holds_poll();
            sampler_collect(sampler);
        }
        look(sampler, thread, due_ns, span_ns);
    }
}

/** Returns whether some of its threads have run lately. */
static bool tick_process(struct sampler *sampler, struct target *process, uint64_t due_ns,
                         uint64_t span_ns)
{
    // The clock is read first, so that the threads' counts are never behind it.
    int64_t cpu_ns = -1;
    uint64_t cost_ns = 0;
    if (due_ns >= process->audit_ns) {
        cost_ns -= clock_thread_cpu_ns();
        cpu_ns = (int64_t)clock_read_ns(process->clock);
        cost_ns += clock_thread_cpu_ns();
    }
    if (!is_dormant(sampler, process->watched_ns))
        look_at_all(sampler, process, false, due_ns, span_ns);

    if (cpu_ns >= 0) {
        if (!cpu_ns || cpu_ns > process->explained_ns) {
            cost_ns -= clock_thread_cpu_ns();
            look_at_all(sampler, process, true, due_ns, span_ns);
            cost_ns += clock_thread_cpu_ns();
        }
        int64_t unseen_ns = MAX(cpu_ns - process->explained_ns, 0);
        process->estate_ns += unseen_ns;
        process->explained_ns += unseen_ns;
        process->quiet_ns = due_ns;
        process->audit_ns = due_ns + MAX(AUDIT_INTERVAL_NS - SLACK_NS,
                                         MIN(cost_ns * AUDIT_SHARE, LONGEST_AUDIT_INTERVAL_NS));
    }
    return !is_dormant(sampler, process->watched_ns);
}

bool sampler_tick(struct sampler *sampler, uint64_t due_ns, uint64_t span_ns)
{
    bool is_active = false;
    VEC_FOR_EACH (process, &sampler->targets->processes)
        is_active |= tick_process(sampler, *process, due_ns, span_ns);
    sampler->last_tick_ns = due_ns;

    // A thread on another processor stops sooner than we could go to sleep and be woken.
    if (sampler->expects_stop && sampler->holds->list.count) {
        for (uint64_t end_ns = clock_now_ns() + SPIN_NS;
             !holds_poll() && clock_now_ns() < end_ns;) {
        }
        sampler_collect(sampler);
    }
    sampler->expects_stop = false;
    return is_active;
}

void sampler_snapshot(struct sampler *sampler, struct target_thread *thread, bool may_wake)
{
    struct proc_stat stat;
    if (!targets_read_stat(sampler->targets, thread, &stat))
        return;
    struct event event = target_event(thread, EVENT_SAMPLE, clock_now_ns());
    bool is_held = holds_find(sampler->holds, thread->tid);
    if (!is_held && !stat.is_done_with_user_code &&
        (stat.state == 'R' || stat.state == 'T' ||
         (may_wake && stat.state == 'S' && call_can_be_woken(thread->tid))))
        ask(sampler, thread, event.time_ns, 0);
    else if (read_blocked(sampler, thread, &event.sample) == OUTSIDE_BLOCKED)
        send_sample(sampler, &event);
}

/** In wall mode: the periods since the thread's last sample or wait in which it has not run. */
static uint32_t weigh_waiting(const struct sampler *sampler, const struct target_thread *thread,
                              uint64_t now, uint32_t *running)
{
    int64_t period_ns = period_of(sampler);
    int64_t open_ns = (int64_t)(now - (now - thread->asked_ns) % period_ns - thread->counted_ns);
    uint32_t total = MAX(open_ns + period_ns / 2, 0) / period_ns;
    *running = MIN(*running, total);
    return total - *running;
}

static bool read_stopped(struct sampler *sampler, const struct target_thread *thread,
                         const struct stop *stop, struct event_sample *out)
{
    struct outside_thread still = { .pid = thread->process->pid, .tid = thread->tid };
    if (call_read_registers(&stop->regs, &still.regs, &still.thread_pointer))
        return outside_sample(sampler->targets->outside, &still, out);
    *out = (struct event_sample){ .end = WALK_FOREIGN_ABI };
    return true;
}

static void take_sample(struct sampler *sampler, struct target_thread *thread, struct stop *stop)
{
    struct targets *targets = sampler->targets;
    uint64_t now = clock_now_ns();
    int64_t age_ns = (int64_t)(now - thread->asked_ns);
    targets_read_usage(thread);
    thread->parked = thread->usage;
    notice_setback(thread, stop);
    strays_see_stop(thread, stop, now);

    uint32_t running = period_of(sampler) ? weigh(sampler, thread, stop, age_ns) : 1;
    uint32_t waiting = period_of(sampler) && targets->options.is_wall
                           ? weigh_waiting(sampler, thread, now, &running)
                           : 0;
    thread->asked_ns = now; // for a second stop
    thread->asked_usage = thread->usage;

    struct event event = target_event(thread, EVENT_SAMPLE, now);
    bool has_sample = running + waiting > 0 && read_stopped(sampler, thread, stop, &event.sample);
    bool has_mappings = has_sample && event.sample.walk &&
                        mappings_update_stopped(targets, thread, walk_pc(event.sample.walk));
    uint64_t read_ns = clock_now_ns() - now;
    holds_release(sampler->holds, stop);
    thread->rest_ns = now + MIN(read_ns * REST_FACTOR, AUDIT_INTERVAL_NS);
    if (!has_sample ||
        !prepare_recorder(sampler, thread, &event.sample, thread->asked_image, has_mappings))
        return;

    end_wait(sampler, thread);
    thread->debt_ns -= running * period_of(sampler);
    thread->counted_ns += (running + waiting) * period_of(sampler);
    event.sample.weight = running;
    send_sample(sampler, &event);
    event.sample.weight = waiting;
    event.sample.is_waiting = true;
    send_sample(sampler, &event);
}

void sampler_collect(struct sampler *sampler)
{
    for (struct stop stop; holds_next(sampler->holds, &stop);) {
        struct target_thread *thread = targets_find_thread(sampler->targets, stop.tid);
        if (thread)
            take_sample(sampler, thread, &stop);
        else
            holds_release(sampler->holds, &stop);
    }
}
