// The tracer's loop: orders, ticks and stops.
#include "engine/ptrace/tracer.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/seccomp.h"
#include "engine/dither.h"
#include "engine/ptrace/births.h"
#include "engine/ptrace/mappings.h"
#include "engine/ptrace/sampler.h"

enum {
    QUIET_TICK_NS = 10 * NS_PER_MS,
    BUSY_FACTOR = 3,            // Looking at threads takes at most a third of the time.
    PATIENCE_NS = NS_PER_S,     // for a thread to stop; one in an uninterruptible sleep does not
    SLICE_NS = 100 * NS_PER_US, // the shortest that the kernel grants
};

struct tracer {
    struct link *link;
    const char *mark;
    int status_fd; // for the status of the child, until that is sent
    struct targets targets;
    struct births births;
    struct holds holds;
    struct sampler sampler;
    uint64_t orders_done;

    struct dither dither;
    uint64_t period_ns, ticks;
    uint64_t last_tick_ns, next_tick_ns; // The next is UINT64_MAX while there are none.
};

/** Since Linux 6.12, a task that asks for short turns gets them sooner when it wakes. */
static void ask_for_promptness(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } attributes = { .size = sizeof(attributes),
                     .policy = SCHED_OTHER,
                     .nice = getpriority(PRIO_PROCESS, 0),
                     .runtime = SLICE_NS };
    if (sched_getscheduler(0) == SCHED_OTHER && !seccomp_is_fatal(SYS_sched_setattr))
        syscall(SYS_sched_setattr, 0, &attributes, 0);
    prctl(PR_SET_TIMERSLACK, 1);
}

/** Holds no pipe open that others wait on. Its own two take the first places after the streams. */
static void close_inherited(int *link_fd, int *status_fd)
{
    enum { LINK_FD = STDERR_FILENO + 1, STATUS_FD };
    int copy = fcntl(*status_fd, F_DUPFD, STATUS_FD);
    *link_fd = dup2(*link_fd, LINK_FD);
    *status_fd = dup2(copy, STATUS_FD);
    closefrom(copy < 0 ? STATUS_FD : STATUS_FD + 1);
    SCOPED_FD int null_fd = open("/dev/null", O_RDWR);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(null_fd, fd);
}

static void stand_apart(struct link *link, struct tracer_child *child)
{
    // Job control goes by the group and the session of a parent, so one has to stay in ours.
    if (child->pid)
        prctl(PR_SET_CHILD_SUBREAPER, 1); // Orphans remain its descendants.
    else
        setsid();
    prctl(PR_SET_NAME, "cairn-tracer");
    close_inherited(&link->fd, &child->status_fd);
    struct rlimit limit;
    if (!getrlimit(RLIMIT_NOFILE, &limit))
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
    ask_for_promptness();
}

static void tick(struct tracer *tracer, uint64_t now)
{
    uint64_t nominal_ns = tracer->targets.options.period_ns;
    if (tracer->ticks++ % DITHER_RUN_LENGTH == 0)
        tracer->period_ns = dither_next_period(&tracer->dither, nominal_ns);
    uint64_t period_ns = tracer->period_ns, since_ns = tracer->last_tick_ns;
    uint64_t due_ns = now - (now - tracer->next_tick_ns) % period_ns;
    uint64_t periods = MAX((due_ns - since_ns + period_ns / 2) / period_ns, 1);

    uint64_t cost_ns = clock_thread_cpu_ns();
    births_notice(&tracer->births, &tracer->targets, since_ns);
    bool is_active = sampler_tick(&tracer->sampler, due_ns, periods * nominal_ns);
    targets_sweep(&tracer->targets, since_ns);
    cost_ns = clock_thread_cpu_ns() - cost_ns;
    if (tracer->targets.options.is_wall && now >= tracer->targets.names_ns)
        targets_read_names(&tracer->targets);

    uint64_t pause_ns = is_active ? MIN(cost_ns * BUSY_FACTOR, 10 * QUIET_TICK_NS) : QUIET_TICK_NS;
    tracer->last_tick_ns = due_ns;
    tracer->next_tick_ns = due_ns + (pause_ns / period_ns + 1) * period_ns;
}

/** Opening a process's memory needs the same leave as tracing it, and does not touch it. */
static void check_leave(struct tracer *tracer, pid_t pid)
{
    SCOPED_FILE FILE *memory = proc_open(proc_live_thread(pid), "mem");
    if (memory || (errno != EACCES && errno != EPERM))
        return;
    tracer->link->shared->problem = EPERM;
    tracer->link->shared->problem_pid = pid;
}

static void catch_up(struct tracer *tracer)
{
    VEC_FOR_EACH (process, &tracer->targets.processes) {
        struct proc_stat stat;
        struct target_thread *thread =
            (*process)->threads.count ? *(*process)->threads.items : NULL;
        if (thread && targets_read_stat(&tracer->targets, thread, &stat))
            mappings_update(&tracer->targets, thread, 0);
    }
}

static void start(struct tracer *tracer, const struct order *order)
{
    const struct engine_scope *scope = tracer->targets.options.scope;
    uint64_t period_ns = tracer->targets.options.period_ns;
    births_init(&tracer->births, tracer->mark);
    if (order->type == ORDER_FOLLOW) {
        check_leave(tracer, order->pid);
        targets_expect(&tracer->targets, order->pid);
    } else {
        for (size_t i = 0; i < scope->pid_count; i++) {
            check_leave(tracer, scope->pids[i]);
            targets_add(&tracer->targets, scope->pids[i], 0);
        }
        if (period_ns)
            births_take_census(&tracer->births, &tracer->targets, 0);
        catch_up(tracer);
    }
    tracer->last_tick_ns = clock_now_ns();
    VEC_FOR_EACH (thread, &tracer->targets.threads)
        (*thread)->counted_ns = tracer->last_tick_ns;
    if (period_ns && !tracer->link->shared->problem)
        tracer->next_tick_ns = tracer->last_tick_ns + period_ns;
}

static void teach(struct tracer *tracer, const struct order *order)
{
    struct targets *targets = &tracer->targets;
    struct target *process = targets_find(targets, order->pid);
    if (!process || process->start_ns != order->start_ns ||
        outside_configs_serial(targets->outside, order->pid) == order->configs.serial)
        return;
    outside_teach(targets->outside, order->pid, order->configs.serial ? &order->configs : NULL);
    VEC_FOR_EACH (thread, &process->threads) {
        if (!(*thread)->has_wait) // Otherwise its stack lacks the runtime's frames.
            continue;
        (*thread)->needs_wait = true;
        target_watch(*thread, clock_now_ns() + TARGET_BRIEF_WATCH_NS);
    }
}

static bool awaits_stop(const struct tracer *tracer)
{
    VEC_FOR_EACH (hold, &tracer->holds.list)
        if (!hold->is_finishing)
            return true;
    return false;
}

static void await_stops(struct tracer *tracer)
{
    for (uint64_t end_ns = clock_now_ns() + PATIENCE_NS;
         awaits_stop(tracer) && clock_now_ns() < end_ns;) {
        holds_wait(&tracer->holds, &(struct pollfd){ .fd = -1 }, end_ns);
        sampler_collect(&tracer->sampler);
    }
}

static void snapshot(struct tracer *tracer, const struct order *order)
{
    VEC_FOR_EACH (thread, &tracer->targets.threads) {
        if (!*thread || (order->pid && order->pid != (*thread)->tid))
            continue;
        sampler_snapshot(&tracer->sampler, *thread, order->may_wake);
        holds_poll();
        sampler_collect(&tracer->sampler);
    }
    await_stops(tracer);
}

static void stop(struct tracer *tracer)
{
    tracer->next_tick_ns = UINT64_MAX;
    await_stops(tracer);
    targets_read_names(&tracer->targets);
    VEC_FOR_EACH (process, &tracer->targets.processes)
        targets_settle(&tracer->targets, *process);
}

static void obey(struct tracer *tracer, const struct order *order)
{
    switch (order->type) {
    case ORDER_FOLLOW:
    case ORDER_ATTACH:
        start(tracer, order);
        break;
    case ORDER_TEACH:
        teach(tracer, order);
        return;
    case ORDER_CATCH_UP:
        births_notice(&tracer->births, &tracer->targets, tracer->last_tick_ns);
        catch_up(tracer);
        break;
    case ORDER_SNAPSHOT:
        snapshot(tracer, order);
        break;
    case ORDER_STOP:
        stop(tracer);
        break;
    }
    tracer->orders_done++;
}

static void report_child(struct tracer *tracer)
{
    const struct holds *holds = &tracer->holds;
    if (tracer->status_fd < 0 || holds->child)
        return;
    if (write(tracer->status_fd, &holds->child_status, sizeof(holds->child_status)) > 0)
        kill(getppid(), SIGCHLD);
    fd_release(&tracer->status_fd);
}

/** Returns when the recorder is gone. */
static void serve(struct tracer *tracer)
{
    struct link *link = tracer->link;
    for (struct pollfd orders = { .fd = link->fd, .events = POLLIN };;) {
        report_child(tracer);
        bool is_all_sent = link_flush(link);
        if (is_all_sent && link->shared->orders_done != tracer->orders_done) {
            link->shared->orders_done = tracer->orders_done;
            link->wants_wake = true;
            continue;
        }
        uint64_t limit_ns = clock_now_ns() + (is_all_sent ? NS_PER_S : QUIET_TICK_NS);
        holds_wait(&tracer->holds, &orders, MIN(tracer->next_tick_ns, limit_ns));
        sampler_collect(&tracer->sampler);

        struct order order;
        ssize_t size = orders.revents ? recv(link->fd, &order, sizeof(order), 0) : -1;
        if (orders.revents & (POLLHUP | POLLERR))
            return;
        if (size == sizeof(order))
            obey(tracer, &order);
        uint64_t now = clock_now_ns();
        if (now >= tracer->next_tick_ns)
            tick(tracer, now);
    }
}

void tracer_run(struct link *link, const struct engine_options *options, const char *mark,
                struct tracer_child child)
{
    stand_apart(link, &child);
    struct tracer tracer = {
        .link = link,
        .mark = mark,
        .status_fd = child.status_fd,
        .targets = { .options = *options,
                     .link = link,
                     .outside = outside_create(options->max_depth) },
        .sampler = { .targets = &tracer.targets, .holds = &tracer.holds, .random = clock_now_ns() },
        .dither.random = clock_now_ns(),
        .next_tick_ns = UINT64_MAX,
    };
    holds_init(&tracer.holds, child.pid);
    serve(&tracer);
    holds_release_all(&tracer.holds);
    _exit(EXIT_SUCCESS);
}
