// Learns which threads have children, and which make calls that a stray signal would break.
#include "engine/ptrace/strays.h"

#include <signal.h>

#include "engine/ptrace/sockets.h"

enum {
    // A thread that has made a child may be in its next fork, which nothing shows. A young child
    // may live for less time than a stop lasts on a busy machine.
    FORKING_NS = NS_PER_S,

    // An older child can end unforeseen only within a long stop. Those get a small share of the
    // time.
    BRIEF_STOP_NS = 500 * NS_PER_US,
    LONG_STOP_SHARE = 200,

    PROBATION_NS = 100 * NS_PER_MS, // So long, we do not know yet what new threads do.
    SLEEP_STRIDE = 16, // The call of so many first sleeps is read, and then of one in so many.
    MAX_CHILDREN = 16, // To check on more would take longer than it takes one to end.
    CHILDREN_TEXT_SIZE = 4 * KIB,
};

/** Gives their ids, each followed by a space. */
static void read_children(struct target_thread *thread, uint64_t now, char *text)
{
    struct target *process = thread->process;
    bool has_any = proc_read_text(process->pid, thread->tid, "children", text, CHILDREN_TEXT_SIZE);
    uint64_t hash = hash_bytes(0, text, strlen(text)) | 1;
    bool were_there_before = !thread->children_hash && !thread->is_newborn;
    if (has_any && hash != thread->children_hash && !were_there_before)
        thread->forking_ns = process->forking_ns = now + FORKING_NS;
    else if (!thread->children_hash && thread->is_newborn) // There may be a thread for each child.
        thread->forking_ns = MIN(process->forking_ns, now + PROBATION_NS);
    thread->children_hash = hash;
    if (!process->probation_ns)
        process->probation_ns = now + PROBATION_NS;
}

static void mark_frail(struct target_thread *thread)
{
    if (!thread->is_frail)
        thread->is_frail = !proc_status_has_signal(thread->tid, "SigBlk:", SIGCHLD);
}

void strays_see_sleep(struct target_thread *thread, const struct proc_stat *stat, uint64_t now)
{
    if (stat->thread_count < 2)
        return;
    char children[CHILDREN_TEXT_SIZE];
    read_children(thread, now, children);
    uint64_t sleeps = thread->sleeps_seen++;
    if (stat->state != 'S' || thread->is_frail || (sleeps >= SLEEP_STRIDE && sleeps % SLEEP_STRIDE))
        return;
    int fd;
    enum call_risk risk = call_find_risk(thread->tid, &fd);
    if (risk == CALL_AWAITS_SOCKET && !thread->has_unchecked_socket) {
        thread->has_unchecked_socket = !proc_status_has_signal(thread->tid, "SigBlk:", SIGCHLD);
        thread->socket_fd = fd;
    } else if (risk == CALL_FRAIL || (risk == CALL_AWAITS_SOCKET && fd != thread->socket_fd)) {
        mark_frail(thread); // A look at one of its sockets would not vouch for the other.
    }
}

void strays_see_stop(struct target_thread *thread, const struct stop *stop, uint64_t now)
{
    int64_t used_ns = (int64_t)(thread->usage.cpu_ns - thread->asked_usage.cpu_ns);
    int64_t excess_ns = (int64_t)(now - thread->asked_ns) - used_ns - BRIEF_STOP_NS;
    if (excess_ns > 0)
        thread->wary_ns = now + MIN(excess_ns * LONG_STOP_SHARE, FORKING_NS);
    if (thread->process->threads.count > 1 && call_has_failed(&stop->regs))
        mark_frail(thread);
}

/** A socket is looked at only once that matters. Until then, the worst is assumed. */
static bool may_be_frail(struct target_thread *thread)
{
    int fd;
    if (!thread->is_frail && thread->has_unchecked_socket &&
        call_find_risk(thread->tid, &fd) == CALL_AWAITS_SOCKET && fd == thread->socket_fd) {
        thread->has_unchecked_socket = false;
        thread->is_frail = !socket_restarts_waits(thread->process->pid, thread->tid, fd);
    }
    return thread->is_frail || thread->has_unchecked_socket;
}

static bool has_frail_sibling(const struct target_thread *thread)
{
    VEC_FOR_EACH (other, &thread->process->threads)
        if (*other != thread && may_be_frail(*other))
            return true;
    return false;
}

static bool may_one_be_ending(char *children)
{
    pid_t child;
    for (int count = 0; (child = (pid_t)strtol(children, &children, 10)); count++) {
        struct proc_stat stat;
        if (count == MAX_CHILDREN)
            return true;
        // One that is only waiting to be reaped has sent its signal.
        if (proc_read_stat(child, &stat) && stat.is_done_with_user_code &&
            !(proc_has_ended(&stat) && stat.thread_count < 2))
            return true;
    }
    return false;
}

/** With a handler it is no stray, and with SIG_IGN it is not sent. */
static bool has_default_action(pid_t tid)
{
    return !proc_status_has_signal(tid, "SigCgt:", SIGCHLD) &&
           !proc_status_has_signal(tid, "SigIgn:", SIGCHLD);
}

bool strays_forbid_stop(struct target_thread *thread, uint64_t now)
{
    if (thread->process->threads.count < 2)
        return false;
    char children[CHILDREN_TEXT_SIZE];
    read_children(thread, now, children);
    bool is_forking = now < thread->forking_ns;
    return (is_forking || *children) &&
           (has_frail_sibling(thread) || (is_forking && now < thread->process->probation_ns)) &&
           has_default_action(thread->tid) &&
           (is_forking || now < thread->wary_ns || may_one_be_ending(children));
}
