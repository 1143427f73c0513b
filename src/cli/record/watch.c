// The signals of `cairn record`.
#include "cli/record/watch.h"

#include <poll.h>
#include <sys/signalfd.h>

struct cairn_error *watch_init(struct watch *watch, struct launch *launch)
{
    // With these ignored, a write fails, and the failure is reported.
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGINT); // Even if it is ignored, as in a script's background job.
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGQUIT);
    struct sigaction hang_up;
    if (!sigaction(SIGHUP, NULL, &hang_up) && hang_up.sa_handler != SIG_IGN) // not under nohup
        sigaddset(&signals, SIGHUP);

    sigprocmask(SIG_BLOCK, &signals, NULL);
    *watch = (struct watch){ launch, signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK), 0 };
    return watch->signal_fd < 0 ? error_from_errno("cannot wait for signals") : NULL;
}

void watch_deinit(struct watch *watch)
{
    fd_release(&watch->signal_fd);
}

void watch_wait(struct watch *watch, int fd, int timeout_ms)
{
    struct pollfd fds[] = { { watch->signal_fd, POLLIN, 0 }, { fd, POLLIN, 0 } };
    poll(fds, ARRAY_SIZE(fds), timeout_ms);

    struct signalfd_siginfo info;
    while (fds[0].revents && read(watch->signal_fd, &info, sizeof(info)) == sizeof(info)) {
        if (launch_has_ended(watch->launch) || info.ssi_signo == SIGCHLD)
            continue;
        watch->interruptions++;
        // A terminal's signal has reached the command too. Any other was meant for it as well.
        if (info.ssi_code != SI_KERNEL && (pid_t)info.ssi_pid != watch->launch->pid)
            kill(watch->launch->pid, (int)info.ssi_signo);
    }
}
