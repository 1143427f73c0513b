// Forks, holds and releases the profiled command.
#include "record/launch.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

enum { SHELL_SIGNAL_BASE = 128 };

static _Noreturn void run_child(int gate_fd, const char *path, char **argv, char **environment)
{
    char go;
    if (TEMP_FAILURE_RETRY(read(gate_fd, &go, 1)) == 1) {
        execvpe(path, argv, environment); // Unlike execve(), it runs a script that has no #! line.
        int problem = errno;
        send(gate_fd, &problem, sizeof(problem), MSG_NOSIGNAL);
    }
    _exit(EXIT_FAILURE);
}

struct cairn_error *launch_prepare(struct launch *launch, const char *path, char **argv,
                                   char **environment, pid_t tracer)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return error_from_errno("cannot make a socket pair");
    SCOPED_FD int ours = ends[0];
    SCOPED_FD int theirs = ends[1];

    pid_t pid = fork();
    if (pid < 0)
        return error_from_errno("cannot start a process");
    if (pid == 0) {
        close(ours);
        if (tracer) // Yama lets only ancestors trace, and those that a process names.
            prctl(PR_SET_PTRACER, tracer);
        send(theirs, "", 1, MSG_NOSIGNAL);
        run_child(theirs, path, argv, environment);
    }
    fd_release(&theirs);
    char ready;
    TEMP_FAILURE_RETRY(read(ours, &ready, 1));
    signal(SIGCHLD, SIG_DFL); // Were it ignored, the child's status would be thrown away.
    *launch = (struct launch){ .pid = pid, .gate_fd = fd_take(&ours) };
    return NULL;
}

struct cairn_error *launch_release(struct launch *launch)
{
    SCOPED_FD int gate_fd = fd_take(&launch->gate_fd);
    int problem;
    if (send(gate_fd, "", 1, MSG_NOSIGNAL) != 1 ||
        TEMP_FAILURE_RETRY(read(gate_fd, &problem, sizeof(problem))) != sizeof(problem))
        return NULL; // Its end of the gate has closed: in exec, or because a signal has ended it.
    waitpid(launch->pid, NULL, 0);
    launch->pid = 0;
    errno = problem;
    return error_from_errno("exec failed");
}

bool launch_has_ended(struct launch *launch)
{
    int status;
    if (launch->pid && waitpid(launch->pid, &status, WNOHANG) == launch->pid) {
        launch->pid = 0;
        launch->status =
            WIFEXITED(status) ? WEXITSTATUS(status) : SHELL_SIGNAL_BASE + WTERMSIG(status);
    }
    return !launch->pid;
}

void launch_deinit(struct launch *launch)
{
    if (launch->pid && launch->gate_fd >= 0) {
        fd_release(&launch->gate_fd);
        waitpid(launch->pid, NULL, 0);
    }
}
