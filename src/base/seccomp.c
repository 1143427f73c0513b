// Tries a system call in a child that can be spared.
#include "base/seccomp.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

bool seccomp_is_fatal(long number)
{
    if (prctl(PR_GET_SECCOMP) <= 0)
        return false;

    // No signal at its end: the child then stays to be collected even if SIGCHLD is ignored.
    pid_t child = (pid_t)syscall(SYS_clone, 0, NULL, NULL, NULL, NULL);
    if (child == 0) {
        prctl(PR_SET_DUMPABLE, 0);
        syscall(number, -1L, -1L, -1L, -1L, -1L, -1L);
        syscall(SYS_exit_group, 0); // A sanitizer's _exit() would flush the parent's streams.
    }
    int status = 0;
    if (child > 0) // Not waitpid(), where a thread of libcairn's host could be cancelled.
        TEMP_FAILURE_RETRY(syscall(SYS_wait4, child, &status, __WALL, NULL));
    return WIFSIGNALED(status);
}
