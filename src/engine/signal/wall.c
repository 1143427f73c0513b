// Decides when to look at which thread. With the kernel's reports of context switches, that is once
// for each wait that is still under way at a tick. Without them, /proc is polled.
#include "engine/signal/wall.h"

#include <sys/timerfd.h>

#include "base/proc.h"
#include "engine/outside.h"
#include "engine/signal/waiters.h"

enum {
    LOOK_REST_FACTOR = 8,          // A round of looks is followed by a rest so many times as long.
    POLL_REST_FACTOR = 30,         // Polling takes time even while nothing happens.
    QUIET_NS = 100 * NS_PER_MS,    // After so long without a switch, ticks slow down...
    SLOW_TICK_NS = 10 * NS_PER_MS, // ...to this, which a ring has room for at any rate of switches.
    SWEEP_INTERVAL_NS = 100 * NS_PER_MS,
    MAX_SAMPLE_DISTANCE_NS = 200 * NS_PER_MS,
};

struct wall {
    struct host *host;
    struct outside *outside;
    struct switches switches;
    struct waiters waiters;
    int timer_fd;
    const struct event_sink *sink; // during a drain

    uint64_t tick_ns, next_tick_ns, switch_ns, sweep_ns;
    bool has_blocked;     // There may be a thread that is due a look.
    bool has_new_configs; // There may be one whose runtimes can be read by now.
    bool was_hidden, has_lost_switches, has_foreign_threads;
};

static bool is_polling(const struct wall *wall)
{
    return !wall->switches.rings.count;
}

struct cairn_error *wall_create(struct host *host, struct wall **out, int *wake_fd)
{
    SCOPED(wall) struct wall *wall = alloc_zeroed(1, sizeof(*wall));
    wall->host = host;
    wall->outside = outside_create(host->messages.options.max_depth);
    wall->waiters.period_ns = host->messages.options.period_ns;
    wall->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
    if (wall->timer_fd < 0)
        return error_from_errno("cannot create a timer");
    *wake_fd = wall->timer_fd;
    *out = TAKE(wall);
    return NULL;
}

void wall_destroy(struct wall *wall)
{
    outside_release(&wall->outside);
    switches_deinit(&wall->switches);
    waiters_deinit(&wall->waiters);
    fd_release(&wall->timer_fd);
    free(wall);
}

void wall_follow(struct wall *wall, pid_t pid)
{
    if (!wall->host->session->is_perf_forbidden)
        switches_follow(&wall->switches, pid);
}

void wall_teach_runtimes(struct wall *wall, uint32_t pid, const struct runtime_configs *configs)
{
    wall->has_new_configs |=
        configs && configs->serial != outside_configs_serial(wall->outside, pid);
    outside_teach(wall->outside, pid, configs);
}

static void move(struct wall *wall, struct waiter *waiter, enum waiter_state state,
                 uint64_t time_ns)
{
    waiters_move(&wall->waiters, waiter, state, time_ns, wall->sink);
    wall->has_blocked |= state == WAITER_BLOCKED || state == WAITER_UNKNOWN;
}

/** A thread that has not run since it was seen is still in the same wait. */
static void forget_states(struct wall *wall, uint64_t time_ns)
{
    wall->has_lost_switches = true;
    VEC_FOR_EACH (waiter, &wall->waiters.rows)
        if (waiter->state != WAITER_ENDED &&
            (waiter->state != WAITER_SEEN ||
             outside_count_turns(waiter->pid, waiter->tid) != waiter->turns))
            move(wall, waiter, WAITER_UNKNOWN, time_ns);
}

static void take_switch(struct wall *wall, const struct switch_record *record)
{
    static const enum waiter_state states[] = {
        [SWITCH_IN] = WAITER_RUNNING,
        [SWITCH_BLOCKED] = WAITER_BLOCKED,
        [SWITCH_PREEMPTED] = WAITER_PREEMPTED,
        [SWITCH_EXIT] = WAITER_ENDED,
    };
    struct waiter *waiter = waiters_get(&wall->waiters, record->pid, record->tid, record->time_ns);
    if (record->type == SWITCH_NAME) {
        memcpy(waiter->new_name, record->name, sizeof(record->name));
    } else if (record->type != SWITCH_EXEC) {
        move(wall, waiter, states[record->type], record->time_ns);
    } else if (waiter->followed_ns < record->time_ns) { // The new program may never report in.
        waiters_settle(&wall->waiters, waiter, wall->sink);
        waiter->followed_ns = 0;
        waiter->new_name[0] = '\0';
    }
}

static void take_switches(struct wall *wall)
{
    switches_read(&wall->switches);
    uint64_t loss_ns = 0;
    VEC_FOR_EACH (record, &wall->switches.records) {
        wall->switch_ns = record->time_ns;
        if (record->type == SWITCH_LOST && !loss_ns)
            forget_states(wall, loss_ns = record->time_ns);
        else if (record->type != SWITCH_LOST && (!loss_ns || record->type >= SWITCH_NAME))
            take_switch(wall, record); // After a loss, one ring's switches are half the story.
    }
}

/** Passes on what the targets send, and learns from it which threads the recorder knows. */
static void observe(void *context, const struct event *event)
{
    struct wall *wall = context;
    outside_observe(wall->outside, event);
    bool is_about_thread = event->type == EVENT_FORK || event->type == EVENT_EXEC ||
                           event->type == EVENT_THREAD || event->type == EVENT_SAMPLE;
    wall->has_foreign_threads |= is_about_thread && event->pid >= EVENT_FIRST_FOREIGN_PID;
    if (!is_about_thread || event->pid >= EVENT_FIRST_FOREIGN_PID) {
        event_deliver(wall->sink, event);
        return;
    }

    // The end of a wait has to come before the samples that follow it.
    if (waiters_get(&wall->waiters, event->pid, event->tid, event->time_ns)->state == WAITER_SEEN)
        take_switches(wall);
    struct waiter *waiter = waiters_get(&wall->waiters, event->pid, event->tid, event->time_ns);
    if (is_polling(wall) && waiter->state != WAITER_UNKNOWN && waiter->state != WAITER_ENDED)
        move(wall, waiter, WAITER_UNKNOWN,
             MAX(MIN(wall->tick_ns, event->time_ns), waiter->since_ns));
    waiter->followed_ns = event->time_ns;
    wall->has_blocked |= waiter->state == WAITER_BLOCKED;
    event_deliver(wall->sink, event);
    if (event->type == EVENT_SAMPLE && event->sample.end != WALK_KERNEL_ONLY)
        waiters_take_sample(&wall->waiters, waiter, event, wall->sink);
}

/** Whether /proc agrees that the thread waits. Only polling and hidden threads need that. */
static bool confirm(struct wall *wall, struct waiter *waiter, bool is_hidden, uint64_t time_ns)
{
    struct proc_stat stat;
    if (!proc_read_stat((pid_t)waiter->tid, &stat) || proc_has_ended(&stat)) {
        move(wall, waiter, WAITER_ENDED, time_ns);
        return false;
    }
    snprintf(waiter->new_name, sizeof(waiter->new_name), "%.15s", stat.name);
    return !is_hidden || stat.state != 'R';
}

/** The name for a wait whose stack cannot be shown, or NULL. */
static const char *stand_in_for(enum outside_result result, const struct event_sample *sample)
{
    if (result == OUTSIDE_HIDDEN)
        return "(hidden wait)";
    uint64_t argument = sample->walk->regs.values[arch_syscall_argument_register(0)];
    return argument == SESSION_HELPER_FLAGS ? "(sampler set-up)" : NULL;
}

/** Has the recorder repeat the stack of a thread from @p start_ns on, if it is still blocked. */
static void look(struct wall *wall, size_t row, uint64_t start_ns)
{
    struct waiter before = wall->waiters.rows.items[row];
    if (!before.followed_ns || images_is_expected(&wall->host->messages.images, before.pid))
        return;
    struct event event = { EVENT_WAIT, start_ns, before.pid, before.tid, .sample.weight = 0 };
    uint64_t turns;
    enum outside_result result =
        outside_sample_blocked(wall->outside, before.pid, before.tid, &event.sample, &turns);
    if (result == OUTSIDE_RUNNING)
        return;

    take_switches(wall); // It may be in its next wait by now.
    struct waiter *waiter = &wall->waiters.rows.items[row];
    bool is_hidden = result == OUTSIDE_HIDDEN;
    bool is_same_wait =
        waiter->since_ns == before.since_ns && waiter->state == before.state &&
        (!(is_hidden || is_polling(wall)) || confirm(wall, waiter, is_hidden, start_ns));
    const char *label = stand_in_for(result, &event.sample);
    if (!is_same_wait || label)
        outside_discard(wall->outside);
    if (!is_same_wait)
        return;
    if (label)
        event.sample = (struct event_sample){ .end = WALK_KERNEL_ONLY, .kernel_label = label };

    wall->was_hidden |= is_hidden;
    waiter->since_ns = start_ns;
    waiter->state = WAITER_SEEN;
    waiter->turns = turns;
    waiter->configs_serial = outside_configs_serial(wall->outside, waiter->pid);
    waiter_announce_name(waiter, wall->sink);
    event_deliver(wall->sink, &event);
}

/** What a poll finds stands for the time since the last one, as with any sample. */
static void look_at_all(struct wall *wall)
{
    wall->has_blocked = false;
    for (size_t row = 0; row < wall->waiters.rows.count; row++) {
        struct waiter *waiter = &wall->waiters.rows.items[row];
        if (is_polling(wall) && waiter->state == WAITER_SEEN &&
            outside_count_turns(waiter->pid, waiter->tid) != waiter->turns)
            move(wall, waiter, WAITER_UNKNOWN, wall->tick_ns);
        if (waiter->state == WAITER_BLOCKED)
            look(wall, row, waiter->since_ns);
        else if (waiter->state == WAITER_UNKNOWN)
            look(wall, row, MAX(waiter->since_ns, wall->tick_ns));
    }
}

static void look_again_for_runtimes(struct wall *wall)
{
    wall->has_new_configs = false;
    for (size_t row = 0; row < wall->waiters.rows.count; row++) {
        const struct waiter *waiter = &wall->waiters.rows.items[row];
        if (waiter->state == WAITER_SEEN &&
            waiter->configs_serial != outside_configs_serial(wall->outside, waiter->pid))
            look(wall, row, waiter->since_ns);
    }
}

static void tick(struct wall *wall, uint64_t now)
{
    uint64_t cost_ns = clock_thread_cpu_ns();
    if (wall->has_blocked || is_polling(wall))
        look_at_all(wall);
    cost_ns = clock_thread_cpu_ns() - cost_ns;

    uint64_t rest_ns = is_polling(wall)                   ? cost_ns * POLL_REST_FACTOR
                       : wall->switch_ns + QUIET_NS < now ? SLOW_TICK_NS
                                                          : cost_ns * LOOK_REST_FACTOR;
    wall->tick_ns = now;
    wall->next_tick_ns =
        now + MAX(MIN(rest_ns, MAX_SAMPLE_DISTANCE_NS), MIN(wall->waiters.period_ns, SLOW_TICK_NS));
}

void wall_drain(struct wall *wall, const struct event_sink *sink)
{
    wall->sink = sink;
    take_switches(wall);
    host_drain(wall->host, host_position(wall->host), &(struct event_sink){ observe, wall });

    uint64_t now = clock_now_ns();
    if (now >= wall->next_tick_ns)
        tick(wall, now);
    if (wall->has_new_configs)
        look_again_for_runtimes(wall);
    if (now >= wall->sweep_ns + SWEEP_INTERVAL_NS)
        waiters_sweep(&wall->waiters, wall->sweep_ns = now, sink);
    struct itimerspec due = { .it_value =
                                  clock_timespec(MIN(wall->next_tick_ns, now + SLOW_TICK_NS)) };
    timerfd_settime(wall->timer_fd, TFD_TIMER_ABSTIME, &due, NULL);
}

static void note_if(bool is_due, const char *text, const struct event_sink *sink)
{
    if (is_due)
        event_deliver_note(sink, text);
}

void wall_stop(struct wall *wall, const struct event_sink *sink)
{
    wall->next_tick_ns = 0;
    wall_drain(wall, sink);
    uint64_t now = clock_now_ns();
    VEC_FOR_EACH (waiter, &wall->waiters.rows)
        if (waiter->state != WAITER_ENDED)
            move(wall, waiter, WAITER_ENDED, now);
    waiters_sweep(&wall->waiters, now, sink);

    note_if(is_polling(wall),
            "Waits were found by polling, because perf events are not available. Their times are "
            "coarse, and time spent ready to run is missing.",
            sink);
    note_if(wall->has_lost_switches,
            "Threads switched faster than the recorder could follow, so some waiting time is "
            "missing. The bpf engine, which needs root, keeps up.",
            sink);
    note_if(wall->was_hidden,
            "Some waits have no stack, because this user may not trace their process. The bpf "
            "engine, which needs root, can see them.",
            sink);
    note_if(wall->has_foreign_threads,
            "Processes in other PID namespaces show only their running time. The bpf engine, which "
            "needs root, can see their waits.",
            sink);
}
