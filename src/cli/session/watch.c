// The signals of a session, and the end of its targets.
#include "cli/session/watch.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

#include "base/proc.h"
#include "base/text.h"

enum cgroup_state { CGROUP_REMOVED, CGROUP_EMPTY, CGROUP_POPULATED };

static enum cgroup_state state_of(const char *cgroup)
{
    SCOPED_FREE char *path = alloc_format("%s/cgroup.events", cgroup);
    SCOPED_FILE FILE *events = fopen(path, "re");
    for (char line[64]; events && fgets(line, sizeof(line), events);)
        if (text_starts_with(line, "populated 0"))
            return CGROUP_EMPTY;
    return access(cgroup, F_OK) ? CGROUP_REMOVED : CGROUP_POPULATED; // The root has no such file.
}

static void watch_scope(struct watch *watch, const struct engine_scope *scope)
{
    watch->scope = scope;
    watch->was_populated = scope->cgroup && state_of(scope->cgroup) == CGROUP_POPULATED;
    for (const pid_t *pid = scope->pids; pid < scope->pids + scope->pid_count; pid++)
        vec_push(&watch->processes,
                 (struct watched_process){ *pid, (int)syscall(SYS_pidfd_open, *pid, 0) });
}

struct cairn_error *watch_init(struct watch *watch, struct launch *launch,
                               const struct engine_scope *scope)
{
    *watch = (struct watch){ .launch = launch };
    if (scope)
        watch_scope(watch, scope);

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
    watch->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    return watch->signal_fd < 0 ? error_from_errno("cannot wait for signals") : NULL;
}

void watch_deinit(struct watch *watch)
{
    fd_release(&watch->signal_fd);
    VEC_FOR_EACH (process, &watch->processes)
        fd_release(&process->fd);
    vec_deinit(&watch->processes);
}

void watch_wait(struct watch *watch, int fd, int other_fd, int timeout_ms)
{
    struct pollfd fds[] = { { watch->signal_fd, POLLIN, 0 },
                            { fd, POLLIN, 0 },
                            { other_fd, POLLIN, 0 } };
    poll(fds, ARRAY_SIZE(fds), timeout_ms);

    struct signalfd_siginfo info;
    while (fds[0].revents && read(watch->signal_fd, &info, sizeof(info)) == sizeof(info)) {
        if ((watch->launch && launch_has_ended(watch->launch)) || info.ssi_signo == SIGCHLD)
            continue;
        watch->interruptions++;
        // A terminal's signal has reached the command too. Any other was meant for it as well.
        if (watch->launch && info.ssi_code != SI_KERNEL &&
            (pid_t)info.ssi_pid != watch->launch->pid)
            kill(watch->launch->pid, (int)info.ssi_signo);
    }
}

static bool has_ended(const struct watched_process *process)
{
    return process->fd < 0 ? !proc_live_thread(process->pid)
                           : poll(&(struct pollfd){ process->fd, POLLIN, 0 }, 1, 0) > 0;
}

bool watch_have_targets_ended(struct watch *watch)
{
    if (watch->launch)
        return !watch->launch->pid;
    if (watch->scope->kind == SCOPE_CGROUP) {
        enum cgroup_state state = state_of(watch->scope->cgroup);
        return state == CGROUP_REMOVED || (state == CGROUP_EMPTY && watch->was_populated);
    }
    // One that runs is answer enough.
    while (watch->processes.count && has_ended(&watch->processes.items[watch->processes.count - 1]))
        fd_release(&watch->processes.items[--watch->processes.count].fd);
    return watch->scope->kind == SCOPE_PIDS && !watch->processes.count;
}
