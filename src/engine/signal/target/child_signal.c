// Counts the threads that rely on SIGCHLD having no handler, until it gets one.
#include "engine/signal/target/child_signal.h"

#include <unistd.h>

#include "base/clock.h"
#include "engine/signal/target/channel.h"
#include "engine/signal/target/machine.h"

enum {
    WAIT_STEP_NS = 100 * NS_PER_US,
    MAX_WAIT_STEPS = 10000, // A debugger may hold a thread for ever.
};

// Work counts itself and then reads `is_held`; sigaction() sets that and then reads the count. So
// at least one of them gives way.
static atomic_bool is_held;   // From now on, all work blocks SIGCHLD.
static atomic_int open_count; // of the work that is under way with SIGCHLD open

static bool has_default_action(void)
{
    struct kernel_action action;
    return machine_set_action(SIGCHLD, NULL, &action) && !action.handler;
}

uint64_t child_signal_mask(void)
{
    return !is_held && has_default_action() ? ~SIGNAL_BIT(SIGCHLD) : UINT64_MAX;
}

static void hold_for_good(void)
{
    // A child of vfork() has our memory, but actions of its own.
    if (is_held || getpid() != channel.own_pid || atomic_exchange(&is_held, true))
        return;
    struct kernel_action action;
    if (machine_set_action(SAMPLE_SIGNAL, NULL, &action) &&
        action.restorer == machine_signal_return) { // It is ours, and not the C library's.
        action.mask = UINT64_MAX;
        machine_set_action(SAMPLE_SIGNAL, &action, NULL);
    }
}

bool child_signal_enter(void)
{
    // No wrapper sees signal() or a system call that is made directly, so this has to ask.
    open_count++;
    if (!is_held && has_default_action())
        return true;
    machine_set_mask(SIG_BLOCK, SIGNAL_BIT(SIGCHLD));
    open_count--;
    hold_for_good();
    return false;
}

void child_signal_leave(void)
{
    if (is_held)
        machine_set_mask(SIG_BLOCK, SIGNAL_BIT(SIGCHLD));
    open_count--;
}

void child_signal_expect_handler(void)
{
    // Not `is_held`: a second thread that comes meanwhile has to wait too.
    static atomic_bool has_waited;
    if (channel.is_abandoned || has_waited)
        return;
    hold_for_good();
    if (!is_held)
        return;
    for (int steps = 0; open_count > 0 && steps < MAX_WAIT_STEPS; steps++)
        MACHINE_SYSCALL(SYS_nanosleep, &(struct timespec){ .tv_nsec = WAIT_STEP_NS });
    has_waited = true;
}

void child_signal_after_fork(void)
{
    open_count = 0;
}
