// Forks, holds and releases the profiled command.
#include "record/launch.h"

#include <errno.h>
#include <fcntl.h>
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

static int fork_command(struct engine *engine, int status_fd)
{
    if (!engine || !engine->fork_command)
        return fork();
    prctl(PR_SET_CHILD_SUBREAPER, 1); // Should that parent be killed, the command becomes ours.
    return engine->fork_command(engine, status_fd);
}

struct cairn_error *launch_prepare(struct launch *launch, const char *path, char **argv,
                                   char **environment, struct engine *engine)
{
    int gate[2], status[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate))
        return error_from_errno("cannot make a socket pair");
    SCOPED_FD int ours = gate[0];
    SCOPED_FD int theirs = gate[1];
    if (pipe2(status, O_CLOEXEC | O_NONBLOCK))
        return error_from_errno("cannot make a pipe");
    SCOPED_FD int status_fd = status[0];
    SCOPED_FD int parents_fd = status[1];

    int result = fork_command(engine, parents_fd);
    if (result < 0)
        return error_from_errno("cannot start a process");
    pid_t pid = getpid();
    if (result == 0) {
        close(ours);
        send(theirs, &pid, sizeof(pid), MSG_NOSIGNAL);
        run_child(theirs, path, argv, environment);
    }
    fd_release(&theirs);
    if (TEMP_FAILURE_RETRY(read(ours, &pid, sizeof(pid))) != sizeof(pid))
        return error_create("cannot start a process");
    signal(SIGCHLD, SIG_DFL); // Were it ignored, the child's status would be thrown away.
    *launch =
        (struct launch){ .pid = pid, .gate_fd = fd_take(&ours), .status_fd = fd_take(&status_fd) };
    return NULL;
}

static void forget_child(struct launch *launch)
{
    launch->pid = 0;
    fd_release(&launch->gate_fd);
    fd_release(&launch->status_fd);
}

struct cairn_error *launch_release(struct launch *launch)
{
    SCOPED_FD int gate_fd = fd_take(&launch->gate_fd);
    int problem;
    if (send(gate_fd, "", 1, MSG_NOSIGNAL) != 1 ||
        TEMP_FAILURE_RETRY(read(gate_fd, &problem, sizeof(problem))) != sizeof(problem))
        return NULL; // Its end of the gate has closed: in exec, or because a signal has ended it.
    waitpid(launch->pid, NULL, 0);
    forget_child(launch);
    errno = problem;
    return error_from_errno("exec failed");
}

bool launch_has_ended(struct launch *launch)
{
    int status;
    if (launch->pid && (read(launch->status_fd, &status, sizeof(status)) == sizeof(status) ||
                        waitpid(launch->pid, &status, WNOHANG) == launch->pid)) {
        forget_child(launch);
        launch->status =
            WIFEXITED(status) ? WEXITSTATUS(status) : SHELL_SIGNAL_BASE + WTERMSIG(status);
    }
    return !launch->pid;
}

void launch_deinit(struct launch *launch)
{
    if (!launch->pid)
        return;
    if (launch->gate_fd >= 0) {
        fd_release(&launch->gate_fd);
        waitpid(launch->pid, NULL, 0);
    }
    forget_child(launch);
}
