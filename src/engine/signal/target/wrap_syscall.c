// Gives the calls that a program makes through syscall() the same care as those that it makes by
// their names.
#include <errno.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "engine/signal/target/channel.h"
#include "engine/signal/target/machine.h"
#include "engine/signal/target/sampler.h"
#include "engine/signal/target/thread.h"
#include "engine/signal/target/wrap.h"

enum { MAX_ARGUMENTS = 6, MAX_ERROR_NUMBER = 4095 };

/** Whether this thread has asked to block our signal, and is to be told that it has. */
static __thread bool believes_blocked;

bool wrap_is_readable(const void *start, size_t size)
{
    for (size_t offset = 0; offset < size; offset += ARCH_PAGE_SIZE)
        if (!local_walk_is_readable((uint64_t)start + offset))
            return false;
    return local_walk_is_readable((uint64_t)start + size - 1);
}

static bool is_null_or_readable(long addr, size_t size)
{
    return !addr || wrap_is_readable((const void *)addr, size);
}

/** Not through dlsym(): allocators call syscall() while they are being set up. */
static long pass_on(long number, const long args[MAX_ARGUMENTS])
{
    long result = machine_syscall(number, args[0], args[1], args[2], args[3], args[4], args[5]);
    if (result >= 0 || result < -MAX_ERROR_NUMBER)
        return result;
    errno = (int)-result;
    return -1;
}

/** Keeps our signal out of the mask, as the C library does: pending, it could pass for a stray. */
static long set_mask(long args[MAX_ARGUMENTS])
{
    const uint64_t ours = SIGNAL_BIT(SAMPLE_SIGNAL);
    uint64_t mask, *old = (uint64_t *)args[2];
    bool will_believe = believes_blocked;
    if (wrap_is_readable((const void *)args[1], sizeof(mask))) {
        mask = *(const uint64_t *)args[1];
        if ((mask & ours) || (int)args[0] == SIG_SETMASK)
            will_believe = (mask & ours) && (int)args[0] != SIG_UNBLOCK;
        if (will_believe)
            mask &= ~ours;
        args[1] = (long)&mask;
    }
    if (pass_on(SYS_rt_sigprocmask, args))
        return -1;
    if (old && believes_blocked)
        *old |= ours;
    believes_blocked = will_believe;
    return 0;
}

/** Programs reset every signal in a loop, and the default action of ours is to kill. */
static long set_our_action(long args[MAX_ARGUMENTS])
{
    const struct kernel_action *action = (const struct kernel_action *)args[1];
    if (wrap_is_readable(action, sizeof(*action)) && (void *)action->handler == (void *)SIG_DFL)
        args[1] = 0;
    long result = pass_on(SYS_rt_sigaction, args);
    sampler_install();
    return result;
}

/** A child with a stack of its own never returns here. */
static long copy_process(long number, const long args[MAX_ARGUMENTS])
{
    long result = pass_on(number, args);
    if (result == 0)
        wrap_after_clone(number == SYS_clone3  ? ((const struct clone_args *)args[0])->flags
                         : number == SYS_clone ? (unsigned long)args[0]
                                               : 0);
    return result;
}

static long make_syscall(long number, long args[MAX_ARGUMENTS])
{
    if (number == SYS_seccomp)
        wrap_before_seccomp(args[0], args[1], (const void *)args[2]);
    else if (number == SYS_prctl && (int)args[0] == PR_SET_SECCOMP)
        wrap_before_seccomp(args[1] == SECCOMP_MODE_STRICT ? SECCOMP_SET_MODE_STRICT
                                                           : SECCOMP_SET_MODE_FILTER,
                            0, (const void *)args[2]);
    if (!channel.session || channel.is_abandoned)
        return pass_on(number, args);

    switch (number) {
    case SYS_rt_sigprocmask:
        return set_mask(args);
    case SYS_rt_sigaction:
        if ((int)args[0] == SAMPLE_SIGNAL)
            return set_our_action(args);
        break;
    case SYS_sigaltstack:
        if (is_null_or_readable(args[1], sizeof(stack_t)))
            return wrap_sigaltstack((const stack_t *)args[0], (stack_t *)args[1]);
        break;
    case SYS_fork:
    case SYS_clone:
    case SYS_clone3:
        return copy_process(number, args);
    case SYS_execve:
        if (wrap_is_readable((const void *)args[0], 1) && is_null_or_readable(args[2], 1))
            return wrap_execve((const char *)args[0], (char **)args[1], (char **)args[2]);
        break;
    case SYS_execveat:
        if (wrap_is_readable((const void *)args[1], 1) && is_null_or_readable(args[3], 1))
            return wrap_execveat((int)args[0], (const char *)args[1], (char **)args[2],
                                 (char **)args[3], (int)args[4]);
        break;
    default:
        break;
    }
    return pass_on(number, args);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the headers' are reserved.
WRAPPER long syscall(long number, ...)
{
    long args[MAX_ARGUMENTS];
    va_list rest;
    va_start(rest, number);
    for (size_t i = 0; i < MAX_ARGUMENTS; i++)
        args[i] = va_arg(rest, long);
    va_end(rest);
    return make_syscall(number, args);
}

WRAPPER int prctl(int option, ...)
{
    long args[MAX_ARGUMENTS] = { option };
    va_list rest;
    va_start(rest, option);
    for (size_t i = 1; i < MAX_ARGUMENTS - 1; i++)
        args[i] = va_arg(rest, long);
    va_end(rest);
    return (int)make_syscall(SYS_prctl, args);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
