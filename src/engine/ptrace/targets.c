// Keeps the tracer's tables, and turns changes in /proc into events.
#include "engine/ptrace/targets.h"

#include <fcntl.h>

enum { MAX_STALE_IDS = 1024, SPARE_DESCRIPTORS = 16 };

// Reading the names of threads that wait takes at most this part of the time.
enum { NAMES_SHARE = 200, NAMES_INTERVAL_NS = 10 * NS_PER_MS };

struct target_thread *targets_find_thread(const struct targets *targets, pid_t tid)
{
    uint32_t row = key_set_find(&targets->ids, tid);
    return row == INDEX_NONE ? NULL : targets->threads.items[row];
}

struct target *targets_find(const struct targets *targets, pid_t pid)
{
    VEC_FOR_EACH (process, &targets->processes)
        if ((*process)->pid == pid)
            return *process;
    return NULL;
}

static void report(struct targets *targets, const struct event *event)
{
    outside_observe(targets->outside, event);
    link_send(targets->link, event);
}

/** Opening the file costs more than reading it, so it stays open while descriptors last. */
static bool read_file(struct target_thread *thread, int *fd, const char *name, char *text,
                      size_t size)
{
    bool is_needed_back = false;
    if (*fd < 0) {
        SCOPED_FREE char *path =
            alloc_format("/proc/%d/task/%d/%s", thread->process->pid, thread->tid, name);
        *fd = open(path, O_RDONLY | O_CLOEXEC);
        is_needed_back = *fd >= sysconf(_SC_OPEN_MAX) - SPARE_DESCRIPTORS;
    }
    ssize_t length = pread(*fd, text, size - 1, 0);
    if (is_needed_back)
        fd_release(fd);
    text[MAX(length, 0)] = '\0';
    if (length <= 0)
        target_end(thread);
    return !thread->has_ended;
}

bool targets_read_usage(struct target_thread *thread)
{
    char text[80], *at = text;
    if (!read_file(thread, &thread->usage_fd, "schedstat", text, sizeof(text)))
        return false;
    struct usage usage = { .cpu_ns = strtoull(at, &at, 10) };
    usage.queued_ns = strtoull(at, &at, 10);
    usage.turns = strtoull(at, &at, 10);

    int64_t used_ns = (int64_t)(usage.cpu_ns - thread->usage.cpu_ns);
    thread->debt_ns += used_ns;
    thread->process->explained_ns += used_ns;
    thread->usage = usage;
    return true;
}

static uint64_t image_of(const struct proc_stat *stat)
{
    return stat->code_start
               ? hash_combine(hash_combine(stat->code_start, stat->code_end), stat->stack_start)
               : 0;
}

static int64_t reaped_ns_of(const struct proc_stat *stat)
{
    return (int64_t)(stat->reaped_ticks * (NS_PER_S / sysconf(_SC_CLK_TCK)));
}

/** Tells a process's parent how much of what it will collect is accounted for. */
static void credit_parent(struct targets *targets, struct target *process)
{
    struct target *parent = targets_find(targets, process->parent);
    if (parent)
        parent->reaped_explained_ns +=
            process->explained_ns + MAX(process->reaped_ns, process->reaped_explained_ns);
    process->parent = 0;
}

/** The time of its children that were never seen, or after they were last seen. */
static int64_t take_missed_children(struct targets *targets, struct target *process)
{
    if (process->reaped_ns <= process->reaped_explained_ns || !targets_go_by_descent(targets))
        return 0;
    VEC_FOR_EACH (child, &targets->processes)
        if ((*child)->parent == process->pid && !clock_read_ns((*child)->clock))
            credit_parent(targets, *child);
    int64_t missed_ns = MAX(process->reaped_ns - process->reaped_explained_ns, 0);
    process->reaped_explained_ns += missed_ns;
    return missed_ns;
}

void targets_settle(struct targets *targets, struct target *process)
{
    int64_t owed_ns = process->estate_ns + take_missed_children(targets, process);
    int64_t period_ns = (int64_t)targets->options.period_ns;
    uint64_t cpu_ns = clock_read_ns(process->clock);
    if (cpu_ns) {
        owed_ns += (int64_t)cpu_ns - process->explained_ns;
        process->explained_ns = (int64_t)cpu_ns;
    }
    process->estate_ns = 0;
    VEC_FOR_EACH (thread, &process->threads) {
        owed_ns += (*thread)->debt_ns;
        (*thread)->debt_ns = 0;
    }
    if (!period_ns || targets->options.is_wall || !process->start_ns)
        return;

    targets->unsampled_ns += owed_ns;
    if (targets->unsampled_ns < period_ns)
        return;
    struct event event = { EVENT_SAMPLE, clock_now_ns(), process->pid, process->pid, { 0 } };
    event.sample = (struct event_sample){ .weight = targets->unsampled_ns / period_ns,
                                          .end = WALK_KERNEL_ONLY,
                                          .kernel_label = "(between samples)" };
    targets->unsampled_ns %= period_ns;
    report(targets, &event);
}

static void begin_image(struct targets *targets, struct target *process,
                        const struct proc_stat *stat, const struct target *parent)
{
    process->image = image_of(stat);
    process->start_ns = clock_now_ns();
    process->needs_scan = true;
    process->unloads = process->probation_ns = 0;
    process->mappings.count = process->scan_cost_ns = 0;
    struct event event = { EVENT_EXEC, process->start_ns, process->pid, process->pid,
                           .text = stat->name };
    if (parent && parent->image == process->image && stat->is_fresh_fork) {
        event.type = EVENT_FORK;
        event.parent_pid = parent->pid;
        VEC_FOR_EACH (mapping, &parent->mappings)
            vec_push(&process->mappings, *mapping);
    }
    report(targets, &event);
}

static void notice_exec(struct targets *targets, struct target *process,
                        const struct proc_stat *stat)
{
    VEC_FOR_EACH (entry, &process->threads)
        targets_read_usage(*entry);
    targets_settle(targets, process);
    begin_image(targets, process, stat, NULL);
    VEC_FOR_EACH (entry, &process->threads) {
        (*entry)->has_wait = (*entry)->is_frail = (*entry)->has_unchecked_socket = false;
        (*entry)->needs_wait = true;
        (*entry)->name[0] = '\0';
        target_watch(*entry, process->start_ns + TARGET_BRIEF_WATCH_NS);
    }
    // Another thread may have taken the place of a main thread that had ended.
    targets_add_thread(targets, process, process->pid, 0);
}

static bool parse_stat(struct target_thread *thread, struct proc_stat *out)
{
    char text[PROC_STAT_SIZE];
    if (!read_file(thread, &thread->stat_fd, "stat", text, sizeof(text)) ||
        !proc_parse_stat(text, out) || proc_has_ended(out))
        target_end(thread);
    return !thread->has_ended;
}

bool targets_has_execed(struct target_thread *thread)
{
    struct proc_stat stat;
    return parse_stat(thread, &stat) && stat.code_start &&
           image_of(&stat) != thread->process->image;
}

bool targets_read_stat(struct targets *targets, struct target_thread *thread, struct proc_stat *out)
{
    struct target *process = thread->process;
    if (!parse_stat(thread, out))
        return false;
    if (process->start_ns ? out->code_start && image_of(out) != process->image
                          : !out->is_fresh_fork && out->code_start)
        notice_exec(targets, process, out);

    process->reaped_ns = reaped_ns_of(out);

    // New code cannot run without a page fault.
    process->needs_scan |=
        out->faults != thread->faults || out->mapped_bytes != process->mapped_bytes;
    thread->faults = out->faults;
    process->mapped_bytes = out->mapped_bytes;

    // An exec sets the name before it has loaded any code, and that name is the next program's.
    if (process->start_ns && out->code_start && strcmp(thread->name, out->name)) {
        memcpy(thread->name, out->name, sizeof(thread->name));
        struct event event = target_event(thread, EVENT_NAME, clock_now_ns());
        event.text = thread->name;
        report(targets, &event);
    }
    return true;
}

void targets_read_names(struct targets *targets)
{
    uint64_t cpu_ns = clock_thread_cpu_ns();
    for (size_t row = 0; row < targets->threads.count; row++) { // An exec may add one.
        struct target_thread *thread = targets->threads.items[row];
        struct proc_stat stat;
        if (thread && thread->has_wait && thread->process->threads.count > 1)
            targets_read_stat(targets, thread, &stat);
    }
    uint64_t cost_ns = clock_thread_cpu_ns() - cpu_ns;
    targets->names_ns = clock_now_ns() + MAX(NAMES_INTERVAL_NS, cost_ns * NAMES_SHARE);
}

static void thread_destroy(struct target_thread *thread)
{
    fd_release(&thread->usage_fd);
    fd_release(&thread->stat_fd);
    free(thread);
}

static void index_thread(struct targets *targets, struct target_thread *thread)
{
    uint32_t row = key_set_add(&targets->ids, thread->tid);
    vec_resize(&targets->threads, targets->ids.keys.count);
    targets->threads.items[row] = thread;
}

void targets_add_thread(struct targets *targets, struct target *process, pid_t tid,
                        uint64_t since_ns)
{
    if (targets_find_thread(targets, tid))
        return;
    uint64_t now = clock_now_ns();
    struct target_thread *thread = alloc_zeroed(1, sizeof(*thread));
    *thread = (struct target_thread){
        .tid = tid,
        .process = process,
        .usage_fd = -1,
        .stat_fd = -1,
        .is_newborn = since_ns != 0,
        .counted_ns = since_ns ?: now,
    };
    struct proc_stat stat;
    if (!parse_stat(thread, &stat) || !targets_read_usage(thread)) {
        thread_destroy(thread);
        return;
    }
    if (!since_ns) { // What it has used so far is not ours to count.
        process->explained_ns -= thread->debt_ns;
        thread->debt_ns = 0;
    }

    index_thread(targets, thread);
    targets->thread_count++;
    vec_push(&process->threads, thread);
    target_watch(thread, now + TARGET_BRIEF_WATCH_NS);
    if (tid != process->pid) {
        struct event event = target_event(thread, EVENT_THREAD, thread->counted_ns);
        event.parent_tid = process->pid;
        report(targets, &event);
    }
}

void targets_list_threads(struct targets *targets, struct target *process, uint64_t since_ns)
{
    SCOPED_DEINIT(proc_ids) struct proc_ids threads = { 0 };
    proc_list_threads(process->pid, &threads);
    VEC_FOR_EACH (tid, &threads.ids)
        targets_add_thread(targets, process, *tid, since_ns);
}

static struct target *add_process(struct targets *targets, pid_t pid)
{
    struct target *process = alloc_zeroed(1, sizeof(*process));
    process->pid = pid;
    if (clock_getcpuclockid(pid, &process->clock)) {
        free(process);
        return NULL;
    }
    vec_push(&targets->processes, process);
    return process;
}

void targets_expect(struct targets *targets, pid_t pid)
{
    struct target *process = add_process(targets, pid);
    if (process)
        targets_add_thread(targets, process, pid, clock_now_ns());
}

struct target *targets_add(struct targets *targets, pid_t pid, uint64_t since_ns)
{
    struct proc_stat stat, leader;
    pid_t tid = proc_live_thread(pid);
    struct target *process = NULL;
    if (!tid || !proc_read_stat(tid, &stat) || !proc_read_stat(pid, &leader) ||
        stat.is_kernel_thread || !(process = add_process(targets, pid)))
        return NULL;
    memcpy(stat.name, leader.name, sizeof(stat.name));
    begin_image(targets, process, &stat, since_ns ? targets_find(targets, stat.parent) : NULL);
    targets_list_threads(targets, process, since_ns);
    process->parent = stat.parent;
    if (!since_ns) {
        process->explained_ns = (int64_t)clock_read_ns(process->clock);
        process->reaped_ns = process->reaped_explained_ns = reaped_ns_of(&stat);
    }
    if (tid != pid)
        report(targets, &(struct event){ EVENT_EXIT, process->start_ns, pid, pid, { 0 } });
    return process;
}

/** Returns false if it has freed the thread. */
static bool sweep_thread(struct targets *targets, struct target_thread *thread)
{
    if (!thread->has_ended)
        return true;
    struct event event = target_event(thread, EVENT_EXIT, clock_now_ns());
    if (thread->process->start_ns)
        report(targets, &event);
    thread->process->estate_ns += thread->debt_ns;
    targets->threads.items[key_set_find(&targets->ids, thread->tid)] = NULL;
    targets->thread_count--;
    thread_destroy(thread);
    return false;
}

static void sweep_process(struct targets *targets, struct target *process, uint64_t since_ns)
{
    if (process->has_ended_threads)
        vec_keep_if(&process->threads, thread, sweep_thread(targets, *thread));
    process->has_ended_threads = false;
    if (!process->threads.count)
        targets_list_threads(targets, process, since_ns);
    if (process->threads.count)
        return;
    targets_settle(targets, process);
    credit_parent(targets, process);
    outside_teach(targets->outside, process->pid, NULL);
    vec_keep_if(&targets->processes, other, *other != process);
    vec_deinit(&process->threads);
    vec_deinit(&process->mappings);
    free(process);
}

void targets_sweep(struct targets *targets, uint64_t since_ns)
{
    for (size_t i = targets->processes.count; i-- > 0;)
        sweep_process(targets, targets->processes.items[i], since_ns);
    if (targets->threads.count < 2 * targets->thread_count + MAX_STALE_IDS)
        return;
    key_set_deinit(&targets->ids);
    targets->ids = (struct key_set){ 0 };
    targets->threads.count = 0;
    VEC_FOR_EACH (process, &targets->processes)
        VEC_FOR_EACH (thread, &(*process)->threads)
            index_thread(targets, *thread);
}
