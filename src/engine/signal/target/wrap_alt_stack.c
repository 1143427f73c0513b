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

WRAPPER int sigaltstack(const stack_t *stack, stack_t *old)
{
    return wrap_sigaltstack(stack, old);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
