// Shares each thread's alternate signal stack with the program.
//
// While the program has none, ours is in place but hidden. Once it sets one, our handler uses that.
#include <errno.h>
#include <sys/auxv.h>

#include "engine/signal/target/channel.h"
#include "engine/signal/target/child_signal.h"
#include "engine/signal/target/machine.h"
#include "engine/signal/target/thread.h"
#include "engine/signal/target/wrap.h"

DEFINE_REAL(sigaltstack)
DEFINE_REAL(sigaction)
DEFINE_REAL(sigprocmask)
DEFINE_REAL(pthread_sigmask)

enum {
    HANDLER_ROOM = 512,               // what our handler uses before it moves to its own stack
    PROGRAM_HANDLER_ROOM = 16384,     // what we assume that the program's handlers use
    ASSUMED_SIGNAL_FRAME_SIZE = 3584, // with AVX-512; kernels before 5.14 do not say
};

/** Whether some alternate stack is too small for our signal on top of one of the program's. */
static atomic_bool is_nesting_unsafe;

static size_t signal_frame_size(void)
{
    return getauxval(AT_MINSIGSTKSZ) ?: ASSUMED_SIGNAL_FRAME_SIZE;
}

static void hold_back_samples_in(int number)
{
    struct kernel_action action;
    if (number != SAMPLE_SIGNAL && machine_set_action(number, NULL, &action) &&
        (action.flags & SA_ONSTACK)) {
        action.mask |= SIGNAL_BIT(SAMPLE_SIGNAL);
        machine_set_action(number, &action, NULL);
    }
}

/** The kernel refuses this while the stack pointer is on the alternate stack. */
static void install_own_stack(void *argument)
{
    struct sampled_thread *thread = argument;
    MACHINE_SYSCALL(SYS_sigaltstack, &thread->alt_stack, NULL);
}

/**
 * A handler that leaves by a jump, as Ruby's does after a stack overflow, unblocks its own signal.
 * It knows nothing of ours, which would stay blocked for good. If it is still on its small stack,
 * samples go to ours from now on. A return from the handler would undo that.
 */
static void stop_holding_back(void)
{
    struct sampled_thread *thread = thread_current;
    if (!is_nesting_unsafe || !thread || channel.is_abandoned)
        return;
    uint64_t mask = machine_set_mask(SIG_BLOCK, UINT64_MAX);
    bool is_held_back = (mask & SIGNAL_BIT(SAMPLE_SIGNAL)) && !(mask & SIGNAL_BIT(SETXID_SIGNAL));
    stack_t stack = { 0 };
    if (is_held_back && !MACHINE_SYSCALL(SYS_sigaltstack, NULL, &stack) && stack.ss_size) {
        if ((stack.ss_flags & SS_ONSTACK) && stack.ss_sp != thread->alt_stack.ss_sp) {
            stack.ss_flags &= ~SS_ONSTACK;
            thread->program_alt_stack = stack;
            machine_call_on_stack(install_own_stack, thread, thread);
        }
        mask &= ~SIGNAL_BIT(SAMPLE_SIGNAL);
    }
    machine_set_mask(SIG_SETMASK, mask);
}

static void adapt_to(struct sampled_thread *thread, stack_t stack)
{
    if ((stack.ss_flags & SS_DISABLE) || stack.ss_size < signal_frame_size() + HANDLER_ROOM) {
        thread->program_alt_stack =
            stack.ss_flags & SS_DISABLE ? (stack_t){ .ss_flags = SS_DISABLE } : stack;
        MACHINE_SYSCALL(SYS_sigaltstack, &thread->alt_stack, NULL);
    } else if (stack.ss_size < 2 * signal_frame_size() + PROGRAM_HANDLER_ROOM &&
               !atomic_exchange(&is_nesting_unsafe, true)) {
        for (int number = 1; number < NSIG; number++)
            hold_back_samples_in(number);
    }
}

static int exchange_stacks(struct sampled_thread *thread, const stack_t *stack, stack_t *old)
{
    stack_t before;
    if (real_sigaltstack()(stack, &before))
        return -1;
    if (before.ss_sp == thread->alt_stack.ss_sp)
        before = thread->program_alt_stack;
    if (stack && !channel.is_abandoned)
        adapt_to(thread, *stack);
    if (old)
        *old = before;
    return 0;
}

int wrap_sigaltstack(const stack_t *stack, stack_t *old)
{
    if (!thread_current)
        return real_sigaltstack()(stack, old);
    if (channel.is_abandoned) // A filter may forbid any call but the program's own.
        return exchange_stacks(thread_current, stack, old);
    BLOCK_SIGNALS_IN_SCOPE();
    return exchange_stacks(thread_current, stack, old);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the headers' are reserved.
WRAPPER int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    if (number == SIGCHLD && action && action->sa_handler != SIG_DFL &&
        action->sa_handler != SIG_IGN)
        child_signal_expect_handler();
    int result = real_sigaction()(number, action, old);
    if (!result && is_nesting_unsafe) {
        if (action)
            hold_back_samples_in(number);
        if (old)
            old->sa_mask.__val[0] &= ~SIGNAL_BIT(SAMPLE_SIGNAL);
    }
    return result;
}

WRAPPER int sigprocmask(int how, const sigset_t *set, sigset_t *old)
{
    int result = real_sigprocmask()(how, set, old);
    if (how == SIG_UNBLOCK && set)
        stop_holding_back();
    return result;
}

WRAPPER int pthread_sigmask(int how, const sigset_t *set, sigset_t *old)
{
    int result = real_pthread_sigmask()(how, set, old);
    if (how == SIG_UNBLOCK && set)
        stop_holding_back();
    return result;
}

WRAPPER int sigaltstack(const stack_t *stack, stack_t *old)
{
    return wrap_sigaltstack(stack, old);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
