// While no other thread runs, it is enough to hold back signals. Otherwise the work is done by a
// short-lived thread with a descriptor table of its own, while the caller waits.
#include "engine/signal/target/private_fds.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/close_range.h>
#include <sched.h>
#include <sys/single_threaded.h>
#include <sys/stat.h>

#include "engine/signal/common/session.h"
#include "engine/signal/target/child_signal.h"
#include "engine/signal/target/machine.h"

enum { HELPER_STACK_SIZE = 3072 };

/** clone() by its other name, which no sanitizer takes for a fork. */
extern __typeof__(clone) __clone;

struct job {
    void (*function)(void *);
    void *argument;
    bool is_done;
};

static int run_helper(void *argument)
{
    struct job *job = argument;
    // The first way, from Linux 5.9 on, spares copying the table.
    if (!MACHINE_SYSCALL(SYS_close_range, 0, ~0U, CLOSE_RANGE_UNSHARE) ||
        !MACHINE_SYSCALL(SYS_unshare, CLONE_FILES)) {
        job->function(job->argument);
        job->is_done = true;
    }
    return 0;
}

/**
 * The C library's flag stays off in a forked child. A helper there would still be ending when the
 * child calls unshare() or setns(), which refuse a process with threads.
 */
static bool is_only_thread(void)
{
    enum { LINKS_OF_EMPTY_FOLDER = 2 };
    struct stat tasks;
    return __libc_single_threaded ||
           (!MACHINE_SYSCALL(SYS_newfstatat, AT_FDCWD, "/proc/self/task", &tasks, 0) &&
            tasks.st_nlink == LINKS_OF_EMPTY_FOLDER + 1);
}

bool private_fds_run(void (*function)(void *), void *argument)
{
    uint64_t old_mask = machine_set_mask(SIG_BLOCK, child_signal_mask());
    bool is_open = child_signal_enter();
    int saved_errno = errno;
    struct job job = { function, argument, is_only_thread() };
    if (job.is_done) {
        function(argument);
    } else {
        _Alignas(16) char stack[HELPER_STACK_SIZE];
        __clone(run_helper, stack + sizeof(stack), SESSION_HELPER_FLAGS, &job);
    }
    errno = saved_errno;
    if (is_open)
        child_signal_leave();
    machine_set_mask(SIG_SETMASK, old_mask);
    return job.is_done;
}
