// Decides which new tasks are targets.
#include "engine/ptrace/births.h"

#include <fcntl.h>

#include "engine/existing.h"

enum {
    MAX_NEW_IDS = 2048, // With more, a census is cheaper.
    TRIES = 4,          // A task gets its id a little before it can be found.
    CENSUS_INTERVAL_NS = NS_PER_S,
    CENSUS_SHARE = 200, // It takes at most this part of the time.
};

static pid_t read_last_id(const struct births *births)
{
    char text[96] = "";
    const char *last = pread(births->fd, text, sizeof(text) - 1, 0) > 0 ? strrchr(text, ' ') : NULL;
    return last ? (pid_t)strtol(last, NULL, 10) : 0;
}

void births_init(struct births *births, const char *mark)
{
    *births = (struct births){ .fd = open("/proc/loadavg", O_RDONLY | O_CLOEXEC), .mark = mark };
    births->last_id = read_last_id(births);
    births->census_ns = clock_now_ns() + CENSUS_INTERVAL_NS;
    struct proc_stat stat;
    for (pid_t pid = getppid(); pid && proc_read_stat(pid, &stat); pid = stat.parent)
        key_set_add(&births->reapers, pid);
    key_set_add(&births->reapers, 1);
}

static bool is_marked(const struct births *births, pid_t pid)
{
    SCOPED_FILE FILE *file = births->mark ? proc_open(pid, "environ") : NULL;
    SCOPED_FREE char *entry = NULL;
    for (size_t capacity = 0; file && getdelim(&entry, &capacity, '\0', file) > 0;)
        if (!strcmp(entry, births->mark))
            return true;
    return false;
}

/** An orphan that another has adopted before we looked is known only by its environment. */
static bool is_descendant(const struct births *births, const struct targets *targets, pid_t pid)
{
    struct proc_stat stat;
    return proc_read_stat(pid, &stat) &&
           (targets_find(targets, stat.parent) || stat.parent == getpid() ||
            (key_set_has(&births->reapers, stat.parent) && is_marked(births, pid)));
}

static bool is_permitted(pid_t pid)
{
    SCOPED_FILE FILE *maps = proc_open(pid, "maps");
    return maps;
}

void births_take_census(struct births *births, struct targets *targets, uint64_t since_ns)
{
    uint64_t cpu_ns = clock_thread_cpu_ns();
    SCOPED_DEINIT(proc_ids) struct proc_ids known = { 0 }, found = { 0 };
    VEC_FOR_EACH (process, &targets->processes)
        vec_push(&known.ids, (*process)->pid);
    struct engine_scope family = { SCOPE_PIDS, known.ids.items, known.ids.count, NULL };
    existing_list(since_ns && targets_go_by_descent(targets) ? &family : targets->options.scope,
                  &found);

    // Processes that were not seen to begin may be old, and have only now come into the scope.
    VEC_FOR_EACH (pid, &found.ids) {
        struct target *process = targets_find(targets, *pid);
        struct proc_stat stat;
        if (!process && *pid != getppid() && (targets_go_by_descent(targets) || is_permitted(*pid)))
            targets_add(targets, *pid, targets_go_by_descent(targets) ? since_ns : 0);
        else if (process && proc_read_stat(*pid, &stat) &&
                 stat.thread_count != process->threads.count)
            targets_list_threads(targets, process, since_ns);
    }
    if (!targets_go_by_descent(targets)) {
        SCOPED_DEINIT(key_set) struct key_set members = { 0 };
        VEC_FOR_EACH (pid, &found.ids)
            key_set_add(&members, *pid);
        VEC_FOR_EACH (process, &targets->processes)
            if (!key_set_has(&members, (*process)->pid))
                VEC_FOR_EACH (thread, &(*process)->threads)
                    target_end(*thread);
    }
    uint64_t cost_ns = clock_thread_cpu_ns() - cpu_ns;
    births->census_ns = clock_now_ns() + MAX(CENSUS_INTERVAL_NS, cost_ns * CENSUS_SHARE);
}

/** False if there is no such task. */
static bool examine(const struct births *births, struct targets *targets, pid_t id,
                    uint64_t since_ns)
{
    pid_t pid = getpgid(id) < 0 ? -1 : (pid_t)proc_status_number(id, "Tgid:");
    if (pid <= 0)
        return false;
    struct target *process = targets_find(targets, pid);
    const struct engine_scope *scope = targets->options.scope;
    if (process)
        targets_add_thread(targets, process, id, since_ns);
    else if (pid == id && (is_descendant(births, targets, pid) ||
                           (scope && scope->kind == SCOPE_ALL && is_permitted(pid))))
        targets_add(targets, pid, since_ns);
    return true;
}

void births_notice(struct births *births, struct targets *targets, uint64_t since_ns)
{
    pid_t last_id = read_last_id(births);
    bool needs_census = last_id < births->last_id || last_id - births->last_id > MAX_NEW_IDS;
    for (pid_t id = births->last_id + 1; !needs_census && id <= last_id; id++)
        vec_push(&births->unborn, key_pair(id, TRIES));
    births->last_id = last_id;
    vec_keep_if(&births->unborn, pair,
                !examine(births, targets, (pid_t)key_first(*pair), since_ns) &&
                    key_second(--*pair));
    if (needs_census || since_ns >= births->census_ns)
        births_take_census(births, targets, since_ns);
}
