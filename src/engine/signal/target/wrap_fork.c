// Follows the copies of a process that are made without fork(), which alone runs our handler.
#include <sched.h>
#include <stdarg.h>
#include <unistd.h>

#include "engine/signal/target/channel.h"
#include "engine/signal/target/machine.h"
#include "engine/signal/target/process.h"
#include "engine/signal/target/thread.h"
#include "engine/signal/target/wrap.h"

DEFINE_REAL(_Fork)
DEFINE_REAL(clone)

/** A child with any of these has no memory, descriptors or thread-local storage for us to use. */
enum { UNFOLLOWED_FLAGS = CLONE_VM | CLONE_FILES | CLONE_SETTLS };

static void begin_child(void *unused)
{
    (void)unused;
    process_after_fork();
}

void wrap_after_clone(unsigned long flags)
{
    if ((flags & UNFOLLOWED_FLAGS) || !thread_current || channel.is_abandoned)
        return;
    BLOCK_SIGNALS_IN_SCOPE();
    machine_call_on_stack(begin_child, NULL, thread_current); // The child's own may be tiny.
}

struct start {
    int (*function)(void *);
    void *argument;
    int flags;
};

static int run_child(void *argument)
{
    const struct start *start = argument; // in the child's copy of the parent's stack
    wrap_after_clone(start->flags);
    return start->function(start->argument);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the headers' are reserved.
WRAPPER int clone(int (*function)(void *), void *stack, int flags, void *argument, ...)
{
    va_list rest;
    va_start(rest, argument);
    pid_t *parent_tid = va_arg(rest, pid_t *);
    void *tls = va_arg(rest, void *);
    pid_t *child_tid = va_arg(rest, pid_t *);
    va_end(rest);

    struct start start = { function, argument, flags };
    if (function && !(flags & UNFOLLOWED_FLAGS))
        return real_clone()(run_child, stack, flags, &start, parent_tid, tls, child_tid);
    return real_clone()(function, stack, flags, argument, parent_tid, tls, child_tid);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

WRAPPER pid_t _Fork(void)
{
    pid_t child = real__Fork()();
    if (child == 0)
        wrap_after_clone(0);
    return child;
}
