// Steps back before the program installs a seccomp filter that would kill it for our system calls.
#include <errno.h>
#include <linux/seccomp.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/macros.h"
#include "engine/signal/target/channel.h"
#include "engine/signal/target/filter.h"
#include "engine/signal/target/machine.h"
#include "engine/signal/target/thread.h"
#include "engine/signal/target/wrap.h"

enum { MAX_ARGUMENTS = 6, MAX_ERROR_NUMBER = 4095 };

/** Sampling cannot do without these. */
static const int needed_calls[] = { SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_clock_gettime,
                                    SYS_getpid,         SYS_gettid,       SYS_munmap };

/** These may fail, as long as they do not kill. The C library chooses among some of them. */
static const int tried_calls[] = {
    SYS_access,       SYS_clone,         SYS_close,        SYS_close_range,     SYS_exit,
    SYS_faccessat,    SYS_faccessat2,    SYS_fcntl,        SYS_getegid,         SYS_geteuid,
    SYS_getgid,       SYS_getpgid,       SYS_getuid,       SYS_ioctl,           SYS_mmap,
    SYS_mprotect,     SYS_newfstatat,    SYS_openat,       SYS_prctl,           SYS_pread64,
    SYS_prlimit64,    SYS_readlink,      SYS_rt_sigaction, SYS_rt_sigtimedwait, SYS_sched_yield,
    SYS_sendmsg,      SYS_shmat,         SYS_sigaltstack,  SYS_socket,          SYS_timer_create,
    SYS_timer_delete, SYS_timer_settime, SYS_uname,
};

static bool is_within(const struct sock_fprog *program, const int *calls, size_t count,
                      enum filter_verdict worst)
{
    for (size_t i = 0; i < count; i++)
        if (filter_judge(program, calls[i]) > worst)
            return false;
    return true;
}

/** @p program is NULL for the strict mode, which allows next to nothing. */
static void before_filter(const struct sock_fprog *program)
{
    if (program && is_within(program, needed_calls, ARRAY_SIZE(needed_calls), FILTER_ALLOWS) &&
        is_within(program, tried_calls, ARRAY_SIZE(tried_calls), FILTER_REFUSES)) {
        // The filter outlives exec, and the session is all that a new program inherits from us.
        if (filter_judge(program, SYS_perf_event_open) == FILTER_MAY_KILL)
            channel.session->is_perf_forbidden = true;
        return;
    }

    channel_report(OBSTACLE_SECCOMP);
    thread_pause();
    if (getpid() == channel.own_pid) { // In a child of vfork(), the rest is the parent's.
        channel.is_abandoned = true;
        thread_stop_all();
    }
}

static bool is_readable(const void *start, size_t size)
{
    for (size_t offset = 0; offset < size; offset += ARCH_PAGE_SIZE)
        if (!local_walk_is_readable((uint64_t)start + offset))
            return false;
    return local_walk_is_readable((uint64_t)start + size - 1);
}

static long make_syscall(long number, const long arguments[MAX_ARGUMENTS])
{
    bool is_prctl = number == SYS_prctl && (int)arguments[0] == PR_SET_SECCOMP;
    if ((is_prctl || number == SYS_seccomp) && channel_is_open()) {
        // Libraries probe for features with arguments that the kernel is bound to reject.
        const struct sock_fprog *program = (const struct sock_fprog *)arguments[2];
        if (is_prctl ? arguments[1] == SECCOMP_MODE_STRICT
                     : (int)arguments[0] == SECCOMP_SET_MODE_STRICT && !(int)arguments[1])
            before_filter(NULL);
        else if ((is_prctl || (int)arguments[0] == SECCOMP_SET_MODE_FILTER) &&
                 is_readable(program, sizeof(*program)) && program->len &&
                 is_readable(program->filter, program->len * sizeof(*program->filter)))
            before_filter(program);
    }

    // Not through dlsym(): allocators call syscall() while they are being set up.
    long result = machine_syscall(number, arguments[0], arguments[1], arguments[2], arguments[3],
                                  arguments[4], arguments[5]);
    if (result >= 0 || result < -MAX_ERROR_NUMBER)
        return result;
    errno = (int)-result;
    return -1;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the headers' are reserved.
WRAPPER long syscall(long number, ...)
{
    long arguments[MAX_ARGUMENTS];
    va_list rest;
    va_start(rest, number);
    for (size_t i = 0; i < MAX_ARGUMENTS; i++)
        arguments[i] = va_arg(rest, long);
    va_end(rest);
    return make_syscall(number, arguments);
}

WRAPPER int prctl(int option, ...)
{
    long arguments[MAX_ARGUMENTS] = { option };
    va_list rest;
    va_start(rest, option);
    for (size_t i = 1; i < MAX_ARGUMENTS - 1; i++)
        arguments[i] = va_arg(rest, long);
    va_end(rest);
    return (int)make_syscall(SYS_prctl, arguments);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
