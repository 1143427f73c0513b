// The recorder's side of kernel/scope.h: opens the side band, and announces each process once.
#include "engine/bpf/attach.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "engine/existing.h"

#define INITIAL_PID_NAMESPACE 0xeffffffcU // PROC_PID_INIT_INO

enum {
    MAX_ROUNDS = 4,
    MAX_COVERED_THREADS = 256,
    MAX_THREAD_DESCRIPTORS = 2048,
    MEMBER_WORDS = EVENT_FIRST_FOREIGN_PID / 64,
    CGROUP_CHECK_NS = 250 * NS_PER_MS,
};

static bool is_member(const struct attachment *attachment, uint32_t pid)
{
    return pid < EVENT_FIRST_FOREIGN_PID && attachment->members[pid / 64] >> pid % 64 & 1;
}

static void set_member(struct attachment *attachment, uint32_t pid, bool is_one)
{
    if (pid < EVENT_FIRST_FOREIGN_PID && is_member(attachment, pid) != is_one)
        attachment->members[pid / 64] ^= 1ULL << pid % 64;
}

/** Opens the new sources before it closes the old, so that no change falls between. */
static bool switch_reach(struct attachment *attachment, enum attachment_reach reach, int cgroup_fd)
{
    SCOPED_DEINIT(sideband_sources) struct sideband_sources sources = { 0 };
    if (!sideband_add_processors(attachment->sideband, cgroup_fd, &sources))
        return false;
    struct sideband_sources old = attachment->sources;
    attachment->sources = sources;
    sources = old;
    attachment->reach = reach;
    return true;
}

/** Returns whether the process had threads that were not covered yet. */
static bool cover_threads(struct attachment *attachment, pid_t pid)
{
    SCOPED_DEINIT(proc_ids) struct proc_ids threads = { 0 };
    proc_list_threads(pid, &threads);
    struct key_set *covered = &attachment->covered_tids;
    vec_keep_if(&threads.ids, tid, !key_set_has(covered, *tid));

    size_t count = covered->keys.count + threads.ids.count;
    bool fits = count <= MAX_COVERED_THREADS &&
                count * attachment->sideband->rings.count <= MAX_THREAD_DESCRIPTORS;
    for (const pid_t *tid = threads.ids.items; fits && covered->keys.count < count; tid++) {
        key_set_add(covered, *tid);
        fits =
            sideband_add_thread(attachment->sideband, *tid, &attachment->sources) || errno == ESRCH;
    }
    if (!fits && !switch_reach(attachment, REACH_PROCESSORS, -1))
        event_deliver_note(attachment->sink,
                           "Changes to the code of some processes were not "
                           "followed, for lack of perf events. Check `ulimit -n`.");
    return threads.ids.count;
}

/** Returns whether the kernel did not know of the process yet. */
static bool name_to_kernel(const struct attachment *attachment, pid_t pid)
{
    if (!bpf_map_update_elem(attachment->program->named_fd, &pid, &(uint32_t){ 0 }, BPF_NOEXIST))
        return true;
    attachment->program->tables->lost_processes += errno == E2BIG;
    return false;
}

/**
 * Has the processes of @p scope followed. What a followed thread starts is followed too, so a list
 * with nothing new in it proves that none has slipped through.
 */
static void cover(struct attachment *attachment, const struct engine_scope *scope,
                  struct proc_ids *out)
{
    bool has_news = true;
    for (int round = 0; has_news && round < MAX_ROUNDS; round++) {
        has_news = false;
        out->ids.count = 0;
        existing_list(scope, out);
        VEC_FOR_EACH (pid, &out->ids) {
            has_news |= attachment->scope->kind == SCOPE_PIDS && name_to_kernel(attachment, *pid);
            has_news |= attachment->reach == REACH_THREADS && cover_threads(attachment, *pid);
        }
    }
}

/**
 * /proc shows a later state than that at @p time_ns. The side band's changes lead to the same
 * state, but samples from before an exec would be named after the wrong program.
 */
static void announce(struct attachment *attachment, uint32_t pid, uint64_t time_ns)
{
    if (is_member(attachment, pid))
        return;
    set_member(attachment, pid, true);
    existing_announce((pid_t)pid, time_ns, attachment->sink);
    const uint64_t *slot = &attachment->program->tables->exec_ns[pid % BPF_EXEC_SLOTS];
    uint64_t exec_ns = __atomic_load_n(slot, __ATOMIC_RELAXED);
    if (exec_ns > time_ns)
        vec_push(&attachment->unseen, (struct unseen_program){ pid, exec_ns });
}

static void announce_scope(struct attachment *attachment, const struct engine_scope *scope,
                           uint64_t time_ns)
{
    SCOPED_DEINIT(proc_ids) struct proc_ids list = { 0 };
    cover(attachment, scope, &list);
    VEC_FOR_EACH (pid, &list.ids)
        announce(attachment, *pid, time_ns);
    attachment->announced_ns = clock_now_ns();
}

/** For a process that has come from outside, as through setns(). It may have children by now. */
static void welcome(struct attachment *attachment, const struct event *event)
{
    pid_t pid = (pid_t)event->pid;
    if (attachment->reach == REACH_THREADS)
        announce_scope(attachment, &(struct engine_scope){ SCOPE_PIDS, &pid, 1, NULL },
                       event->time_ns);
    announce(attachment, pid, event->time_ns);
}

static bool is_of_unseen_program(const struct attachment *attachment, const struct event *event)
{
    VEC_FOR_EACH (unseen, &attachment->unseen)
        if (unseen->pid == event->pid && event->time_ns < unseen->end_ns)
            return true;
    return false;
}

/** Whether a report of the side band is enough to show that a process is in the scope. */
static bool proves_membership(const struct attachment *attachment, uint32_t pid)
{
    return pid && pid < EVENT_FIRST_FOREIGN_PID &&
           (attachment->reach == REACH_CGROUP ||
            (attachment->reach == REACH_PROCESSORS && attachment->scope->kind == SCOPE_ALL));
}

static bool admit(struct attachment *attachment, const struct event *event)
{
    switch (event->type) {
    case EVENT_SAMPLE: // The kernel has decided.
    case EVENT_WAIT:
        if (!is_member(attachment, event->pid))
            welcome(attachment, event);
        if (!is_of_unseen_program(attachment, event))
            return true;
        __atomic_fetch_add(&attachment->program->tables->lost_samples, event->sample.weight,
                           __ATOMIC_RELAXED);
        return false;
    case EVENT_FORK:
        if (event->time_ns < attachment->announced_ns && is_member(attachment, event->pid))
            return false;
        if (proves_membership(attachment, event->parent_pid))
            announce(attachment, event->parent_pid, event->time_ns);
        set_member(attachment, event->pid, event->pid && is_member(attachment, event->parent_pid));
        return is_member(attachment, event->pid);
    case EVENT_EXEC:
        if (proves_membership(attachment, event->pid))
            set_member(attachment, event->pid, true);
        return is_member(attachment, event->pid);
    case EVENT_THREAD:
    case EVENT_NAME:
    case EVENT_EXIT:
    case EVENT_MAP:
        return is_member(attachment, event->pid);
    default:
        return true;
    }
}

static void pass_on(void *context, const struct event *event)
{
    struct attachment *attachment = context;
    if (admit(attachment, event))
        event_deliver(attachment->sink, event);
}

/** Returns whether the path leads to another cgroup than before, as after a service's restart. */
static bool find_cgroup(struct attachment *attachment)
{
    SCOPED_FD int fd = open(attachment->scope->cgroup, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    uint64_t *id = &attachment->program->tables->cgroup_id;
    struct stat status;
    if (fstat(fd, &status) || status.st_ino == *id)
        return false;
    *id = status.st_ino;
    // This fails where the perf_event controller is bound to a hierarchy of version 1.
    if (!switch_reach(attachment, REACH_CGROUP, fd))
        switch_reach(attachment, REACH_PROCESSORS, -1);
    return true;
}

static void dismiss(struct attachment *attachment, uint32_t pid, uint64_t time_ns)
{
    set_member(attachment, pid, false);
    if (!proc_live_thread((pid_t)pid))
        return;
    struct event end = { .type = EVENT_EXIT, .time_ns = time_ns, .pid = pid };
    end.tid = EVENT_ALL_THREADS;
    event_deliver(attachment->sink, &end);
}

static void review_cgroup(struct attachment *attachment, uint64_t time_ns)
{
    SCOPED_DEINIT(proc_ids) struct proc_ids list = { 0 };
    SCOPED_DEINIT(key_set) struct key_set present = { 0 };
    existing_list(attachment->scope, &list);
    VEC_FOR_EACH (pid, &list.ids) {
        key_set_add(&present, *pid);
        announce(attachment, *pid, time_ns);
    }
    key_set_add(&present, getpid());
    for (uint32_t word = 0; word < MEMBER_WORDS; word++) {
        for (uint64_t bits = attachment->members[word]; bits; bits &= bits - 1) {
            uint32_t pid = word * 64 + __builtin_ctzll(bits);
            if (!key_set_has(&present, pid))
                dismiss(attachment, pid, time_ns);
        }
    }
}

static bool sees_whole_machine(void)
{
    struct stat namespace;
    return !stat("/proc/self/ns/pid", &namespace) && namespace.st_ino == INITIAL_PID_NAMESPACE;
}

struct cairn_error *attachment_init(struct attachment *attachment, struct program *program,
                                    struct sideband *sideband, const struct engine_scope *scope,
                                    int epoll_fd)
{
    *attachment = (struct attachment){
        .scope = scope,
        .program = program,
        .sideband = sideband,
        .members = alloc_zeroed(MEMBER_WORDS, sizeof(*attachment->members)),
        .filter = { pass_on, attachment },
    };
    struct cairn_error *err = sideband_open_rings(sideband, program->cpu_count, epoll_fd);
    if (err)
        return err;
    if (scope->kind == SCOPE_CGROUP ? !find_cgroup(attachment)
                                    : scope->kind == SCOPE_ALL && sees_whole_machine() &&
                                          !switch_reach(attachment, REACH_PROCESSORS, -1))
        return error_from_errno("cannot follow the mappings of the processes");
    return NULL;
}

void attachment_deinit(struct attachment *attachment)
{
    sideband_sources_deinit(&attachment->sources);
    key_set_deinit(&attachment->covered_tids);
    vec_deinit(&attachment->unseen);
    free(attachment->members);
}

const struct event_sink *attachment_begin_drain(struct attachment *attachment,
                                                const struct event_sink *sink)
{
    attachment->sink = sink;
    if (!attachment->announced_ns)
        announce_scope(attachment, attachment->scope, clock_now_ns());
    return &attachment->filter;
}

void attachment_end_drain(struct attachment *attachment)
{
    uint64_t now = clock_now_ns();
    vec_keep_if(&attachment->unseen, unseen, unseen->end_ns + NS_PER_S > now);
    if (attachment->scope->kind != SCOPE_CGROUP || now < attachment->next_check_ns)
        return;
    attachment->next_check_ns = now + CGROUP_CHECK_NS;
    uint64_t moves = __atomic_load_n(&attachment->program->tables->cgroup_moves, __ATOMIC_RELAXED);
    if (find_cgroup(attachment) || moves != attachment->cgroup_moves)
        review_cgroup(attachment, now);
    attachment->cgroup_moves = moves;
}
