// Borrows the descriptor for a moment, which Linux allows a tracer since 5.6.
#include "engine/ptrace/sockets.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "base/path.h"
#include "base/proc.h"
#include "base/seccomp.h"

static bool may_borrow(void)
{
    static int answer = -1;
    if (answer < 0)
        answer = !seccomp_is_fatal(SYS_pidfd_open) && !seccomp_is_fatal(SYS_pidfd_getfd);
    return answer;
}

/** A digest of a task's net_cls and net_prio groups, which a socket takes from its borrower. */
static uint64_t network_groups_of(pid_t tid)
{
    SCOPED_FILE FILE *file = proc_open(tid, "cgroup");
    SCOPED_FREE char *line = NULL;
    uint64_t digest = 0;
    for (size_t capacity = 0; file && getline(&line, &capacity, file) > 0;)
        if (strstr(line, "net_cls") || strstr(line, "net_prio"))
            digest = hash_bytes(digest, line, strlen(line));
    return digest;
}

/** A thread may have a table of descriptors other than its process's. */
static bool is_same_file(int own_fd, pid_t tid, int fd)
{
    SCOPED_FREE char *path = alloc_format("/proc/%d/fd/%d", tid, fd);
    struct stat ours, theirs;
    return !fstat(own_fd, &ours) && !stat(path, &theirs) && stat_is_same_file(&ours, &theirs);
}

static bool read_option(int fd, int name, void *out, socklen_t size)
{
    return !getsockopt(fd, SOL_SOCKET, name, out, &size);
}

bool socket_restarts_waits(pid_t pid, pid_t tid, int fd)
{
    if (!may_borrow() || network_groups_of(tid) != network_groups_of(getpid()))
        return false;
    SCOPED_FD int process_fd = (int)syscall(SYS_pidfd_open, pid, 0);
    SCOPED_FD int own_fd = (int)syscall(SYS_pidfd_getfd, process_fd, fd, 0);
    struct timeval limit;
    int least_size;
    return own_fd >= 0 && is_same_file(own_fd, tid, fd) &&
           read_option(own_fd, SO_RCVTIMEO, &limit, sizeof(limit)) && !limit.tv_sec &&
           !limit.tv_usec && read_option(own_fd, SO_RCVLOWAT, &least_size, sizeof(least_size)) &&
           least_size <= 1;
}
