// Steps back before the program installs a seccomp filter that would kill it for our system calls.
#include <linux/seccomp.h>
#include <unistd.h>

#include "base/macros.h"
#include "engine/signal/target/census.h"
#include "engine/signal/target/demand.h"
#include "engine/signal/target/filter.h"
#include "engine/signal/target/machine.h"
#include "engine/signal/target/retreat.h"
#include "engine/signal/target/thread.h"
#include "engine/signal/target/wrap.h"

/** Sampling cannot do without these: a signal needs its handler, and a helper has to end. */
static const int needed_calls[] = { SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_clock_gettime,
                                    SYS_getpid,         SYS_gettid,       SYS_munmap,
                                    SYS_rt_sigaction,   SYS_exit };

/** These may fail, as long as they do not kill. The C library chooses among some of them. */
static const int tried_calls[] = {
    SYS_clone,        SYS_close,        SYS_close_range,     SYS_fcntl,       SYS_ioctl,
    SYS_mmap,         SYS_mprotect,     SYS_newfstatat,      SYS_nanosleep,   SYS_openat,
    SYS_prctl,        SYS_pread64,      SYS_rt_sigtimedwait, SYS_sched_yield, SYS_sigaltstack,
    SYS_timer_create, SYS_timer_delete, SYS_timer_settime,   SYS_uname,       SYS_unshare,
};

/** Likewise, to reach a recorder and to follow an exec. */
static const int recorder_calls[] = {
    SYS_access, SYS_faccessat, SYS_faccessat2, SYS_getegid, SYS_geteuid, SYS_getgid, SYS_getpgid,
    SYS_getuid, SYS_prlimit64, SYS_readlink,   SYS_sendmsg, SYS_shmat,   SYS_socket,
};

/** Likewise, to start the flight recorder and to save it. */
static const int flight_calls[] = {
    SYS_getcwd,        SYS_getdents64, SYS_madvise, SYS_read,  SYS_rename,
    SYS_rt_sigpending, SYS_unlink,     SYS_wait4,   SYS_write,
};

/** 0, or the last child of vfork() that has installed a deadly filter in this thread's place. */
static __thread pid_t filtered_child;

static bool is_within(const struct sock_fprog *program, const int *calls, size_t count,
                      enum filter_verdict worst)
{
    for (size_t i = 0; i < count; i++)
        if (filter_judge(program, calls[i]) > worst)
            return false;
    return true;
}

static bool is_bearable(const struct sock_fprog *program)
{
    bool may_save = !channel.is_sampler || demand.after_retreat;
    return is_within(program, needed_calls, ARRAY_SIZE(needed_calls), FILTER_ALLOWS) &&
           is_within(program, tried_calls, ARRAY_SIZE(tried_calls), FILTER_REFUSES) &&
           (!channel.is_sampler ||
            is_within(program, recorder_calls, ARRAY_SIZE(recorder_calls), FILTER_REFUSES)) &&
           (!may_save ||
            is_within(program, flight_calls, ARRAY_SIZE(flight_calls), FILTER_REFUSES));
}

/** Sampling goes on without these, if it has to. */
static void give_up_optional_calls(const struct sock_fprog *program)
{
    bool is_perf_fatal = filter_judge(program, SYS_perf_event_open) == FILTER_MAY_KILL;
    if (!channel.is_sampler) {
        if (is_perf_fatal)
            thread_forbid_perf();
        return;
    }
    // The filter outlives exec, and the session is all that a new program inherits from us.
    if (is_perf_fatal)
        channel.session->is_perf_forbidden = true;
    if (filter_judge(program, SYS_process_vm_readv) == FILTER_MAY_KILL)
        channel.session->is_vm_read_forbidden = true;
}

/** @p program is NULL for the strict mode, which allows next to nothing. */
static void before_filter(const struct sock_fprog *program, bool binds_all_threads)
{
    if (program && is_bearable(program)) {
        give_up_optional_calls(program);
        return;
    }

    channel_report(OBSTACLE_SECCOMP);
    thread_pause();
    if (getpid() != channel.own_pid) { // In a child of vfork(), the rest is the parent's.
        filtered_child = getpid();
        return;
    }
    channel.is_abandoned = true;
    census_cancel();
    thread_stop_all();
    bool has_sent_signals = channel.is_sampler || demand.epoch || demand.wants_alt_stacks;
    if (binds_all_threads && has_sent_signals)
        retreat_from_other_threads();
    if (demand.after_retreat)
        demand.after_retreat();
}

bool wrap_is_filtered_child(void)
{
    return filtered_child && filtered_child == getpid();
}

void wrap_before_seccomp(unsigned operation, unsigned flags, const void *details)
{
    // The end of a recording changes nothing: timers still have to be stopped, and threads to end.
    if (channel.is_abandoned || wrap_is_filtered_child())
        return;
    // Another engine takes the samples. Stepping back would only cost its recording the markers.
    if (channel.session && !channel.is_sampler && !demand.after_retreat)
        return;
    // Libraries probe for features with arguments that the kernel is bound to reject.
    const struct sock_fprog *program = details;
    if (operation == SECCOMP_SET_MODE_STRICT && !flags)
        before_filter(NULL, false);
    else if (operation == SECCOMP_SET_MODE_FILTER && wrap_is_readable(program, sizeof(*program)) &&
             program->len &&
             wrap_is_readable(program->filter, program->len * sizeof(*program->filter)))
        before_filter(program, flags & SECCOMP_FILTER_FLAG_TSYNC);
}
