// The protocol of ptrace(2).
#include "engine/ptrace/holds.h"

#include <errno.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/proc.h"
#include "engine/ptrace/privileges.h"

enum {
    MAX_HOLDS = 1024,
    CHECK_INTERVAL_NS = 100 * NS_PER_MS,
    SYSCALL_STOP = SIGTRAP | 0x80,

    // A main thread that ended while traced could not be let go before all others have ended.
    OPTIONS = PTRACE_O_TRACEEXIT | PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD,
};

// The handler runs only within seize() and ppoll(). A hold has at most two statuses here.
static struct report {
    pid_t tid;
    int status;
} reports[2 * MAX_HOLDS];
static atomic_size_t report_count;

static sigjmp_buf out_of_seize;
static volatile sig_atomic_t is_seizing;

bool holds_poll(void)
{
    int status;
    for (pid_t tid;
         report_count < ARRAY_SIZE(reports) && (tid = waitpid(-1, &status, WNOHANG | __WALL)) > 0;)
        reports[report_count++] = (struct report){ tid, status };
    return report_count > 0;
}

static void on_child_signal(int number)
{
    (void)number;
    int saved_errno = errno;
    holds_poll();
    if (is_seizing && report_count)
        siglongjmp(out_of_seize, 1);
    errno = saved_errno;
}

static sigset_t mask_of_all_but(int number)
{
    sigset_t mask;
    sigfillset(&mask);
    sigdelset(&mask, number);
    return mask;
}

void holds_init(struct holds *holds, pid_t child)
{
    *holds = (struct holds){ .child = child };
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = on_child_signal, .sa_flags = SA_RESTART },
              NULL);
}

struct hold *holds_find(const struct holds *holds, pid_t tid)
{
    VEC_FOR_EACH (hold, &holds->list)
        if (hold->tid == tid)
            return hold;
    return NULL;
}

static void forget(struct holds *holds, pid_t tid)
{
    vec_keep_if(&holds->list, hold, hold->tid != tid);
}

/**
 * PTRACE_SEIZE waits for an exec to finish, which may wait for a thread that we hold. So it is
 * given up as soon as one needs us, which takes a jump: the kernel restarts it after any handler.
 */
static int seize(pid_t tid)
{
    static int problem;
    sigset_t open = mask_of_all_but(SIGCHLD), closed = mask_of_all_but(SIGKILL);
    problem = EAGAIN;
    if (!sigsetjmp(out_of_seize, false)) {
        is_seizing = true;
        sigprocmask(SIG_SETMASK, &open, NULL);
        problem = ptrace(PTRACE_SEIZE, tid, NULL, OPTIONS) ? errno : 0;
    }
    is_seizing = false;
    // The jump may have come just after a success, which this shows.
    if (!ptrace(PTRACE_INTERRUPT, tid, NULL, NULL))
        problem = 0;
    sigprocmask(SIG_SETMASK, &closed, NULL);
    return problem;
}

int holds_request(struct holds *holds, pid_t pid, pid_t tid)
{
    int problem = report_count || holds->list.count >= MAX_HOLDS ? EAGAIN : seize(tid);
    if (!problem)
        vec_push(&holds->list, (struct hold){ .pid = pid, .tid = tid });
    return problem;
}

static bool is_ours(pid_t tid)
{
    struct proc_stat stat;
    return proc_status_number(tid, "TracerPid:") == getpid() && proc_read_stat(tid, &stat) &&
           !proc_has_ended(&stat);
}

/**
 * A main thread that we seized as it was ending reports nothing while others live, and nothing at
 * all if one of them execs. That one takes the id of the process, long before it reports.
 */
static void forget_vanished(struct holds *holds, uint64_t now)
{
    if (now < holds->check_ns || report_count)
        return;
    holds->check_ns = now + CHECK_INTERVAL_NS;
    vec_keep_if(&holds->list, hold, is_ours(hold->tid) || is_ours(hold->pid));
}

void holds_wait(struct holds *holds, struct pollfd *fd, uint64_t until_ns)
{
    uint64_t now = clock_now_ns();
    forget_vanished(holds, now);
    struct timespec left = clock_timespec(report_count || until_ns < now ? 0 : until_ns - now);
    sigset_t open = mask_of_all_but(SIGCHLD);
    fd->revents = 0;
    if (ppoll(fd, 1, &left, &open) > 0) // A ready descriptor keeps the handler from running.
        holds_poll();
}

static int event_of(const struct stop *stop)
{
    return stop->status >> 16;
}

/** The signal that the thread was about to take, or 0. */
static int signal_of(const struct stop *stop)
{
    return event_of(stop) || WSTOPSIG(stop->status) == SYSCALL_STOP ? 0 : WSTOPSIG(stop->status);
}

/** The kernel drops such a signal when it is sent, but not for a thread that is traced. */
static bool is_ignored(pid_t tid, int number)
{
    if (number == SIGCHLD || number == SIGCONT || number == SIGURG || number == SIGWINCH)
        return !proc_status_has_signal(tid, "SigCgt:", number);
    return proc_status_has_signal(tid, "SigIgn:", number);
}

/** Whether the thread would not have been interrupted without us. */
static bool is_our_doing(const struct stop *stop)
{
    return signal_of(stop)
               ? is_ignored(stop->tid, signal_of(stop))
               : event_of(stop) == PTRACE_EVENT_STOP && WSTOPSIG(stop->status) == SIGTRAP;
}

/** The kernel sends a thread of a stopped process back into that stop. */
static void detach(struct holds *holds, const struct stop *stop)
{
    ptrace(PTRACE_DETACH, stop->tid, NULL, (long)signal_of(stop));
    forget(holds, stop->tid);
}

static bool resume_transfer(struct hold *hold)
{
    struct user_regs_struct regs;
    hold->is_in_call = false;
    return transfer_next(&hold->transfer, hold->tid, &regs) &&
           !ptrace(PTRACE_SETREGS, hold->tid, NULL, &regs) &&
           !ptrace(PTRACE_SYSCALL, hold->tid, NULL, NULL);
}

/**
 * A real signal ends the transfer early, as it would have ended the program's own call.
 * Returns whether it is over.
 */
static bool finish_transfer(struct hold *hold, struct stop *stop)
{
    bool is_at_call = WSTOPSIG(stop->status) == SYSCALL_STOP;
    if (is_at_call && !hold->is_in_call) {
        hold->is_in_call = true;
        ptrace(PTRACE_SYSCALL, hold->tid, NULL, NULL);
        return false;
    }
    if ((is_at_call ? transfer_advance(&hold->transfer, &stop->regs) : is_our_doing(stop)) &&
        resume_transfer(hold))
        return false;
    stop->regs = hold->transfer.regs;
    stop->is_second = true;
    ptrace(PTRACE_SETREGS, hold->tid, NULL, &stop->regs);
    return true;
}

/** The thread has taken its process's id. Its registers can be set only once the call returns. */
static void take_exec(struct holds *holds, const struct stop *stop)
{
    unsigned long former_tid = 0;
    ptrace(PTRACE_GETEVENTMSG, stop->tid, NULL, &former_tid);
    forget(holds, (pid_t)former_tid);
    forget(holds, stop->tid);
    if (privileges_were_withheld(stop->tid) && !ptrace(PTRACE_SYSCALL, stop->tid, NULL, NULL))
        vec_push(&holds->list,
                 (struct hold){ stop->tid, stop->tid, .is_finishing = true, .is_in_exec = true });
    else
        detach(holds, stop);
}

static void finish_exec(struct holds *holds, struct stop *stop)
{
    if (privileges_repeat_exec(stop->tid, &stop->regs))
        ptrace(PTRACE_SETREGS, stop->tid, NULL, &stop->regs);
    detach(holds, stop);
}

/** Returns whether @p stop is one that was asked for. Deals with any other. */
static bool take_report(struct holds *holds, struct stop *stop)
{
    if (!WIFSTOPPED(stop->status)) {
        if (stop->tid == holds->child) {
            holds->child = 0;
            holds->child_status = stop->status;
        }
        forget(holds, stop->tid);
        return false;
    }
    if (event_of(stop) == PTRACE_EVENT_EXEC) {
        take_exec(holds, stop);
        return false;
    }

    struct hold *hold = holds_find(holds, stop->tid);
    if (!hold || ptrace(PTRACE_GETREGS, stop->tid, NULL, &stop->regs))
        detach(holds, stop);
    else if (hold->is_in_exec)
        finish_exec(holds, stop);
    else
        return !hold->is_finishing || finish_transfer(hold, stop);
    return false;
}

bool holds_next(struct holds *holds, struct stop *out)
{
    while (report_count) {
        *out = (struct stop){ .tid = reports[0].tid, .status = reports[0].status };
        memmove(reports, reports + 1, --report_count * sizeof(*reports));
        if (take_report(holds, out))
            return true;
    }
    return false;
}

void holds_release(struct holds *holds, struct stop *stop)
{
    struct hold *hold = holds_find(holds, stop->tid);
    hold->is_finishing = false;
    if (!stop->is_second && call_is_returning(&stop->regs) && is_our_doing(stop)) {
        if (call_repeat(stop->tid, &stop->regs))
            ptrace(PTRACE_SETREGS, stop->tid, NULL, &stop->regs);
        else if (transfer_begin(&hold->transfer, stop->tid, &stop->regs))
            hold->is_finishing = resume_transfer(hold);
    }
    if (!hold->is_finishing)
        detach(holds, stop);
}

void holds_release_all(struct holds *holds)
{
    while (holds->list.count) {
        holds_wait(holds, &(struct pollfd){ .fd = -1 }, clock_now_ns() + CHECK_INTERVAL_NS);
        for (struct stop stop; holds_next(holds, &stop);)
            holds_release(holds, &stop);
    }
}
