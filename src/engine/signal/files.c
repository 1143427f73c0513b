// The receiving end of the session's socket.
#include "engine/signal/files.h"

#include <string.h>
#include <sys/socket.h>

enum { MAX_FILES_AT_ONCE = 256 };

struct cairn_error *files_listen(struct session *session, int *socket_fd)
{
    // An empty address makes the kernel choose an abstract one, which leaves no file behind.
    SCOPED_FD int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    socklen_t size = sizeof(address);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &(int){ 1 }, sizeof(int)) ||
        bind(fd, &address, sizeof(address.sun_family)) || getsockname(fd, &address, &size))
        return error_from_errno("cannot open a socket");
    session->socket = address;
    session->socket_size = size;
    *socket_fd = fd_take(&fd);
    return NULL;
}

/** Returns the descriptor that came with a message of our own user's, or -1. Closes any other. */
static int take_descriptor(struct msghdr *message)
{
    SCOPED_FD int fd = -1;
    struct ucred sender = { .uid = (uid_t)-1 };
    for (struct cmsghdr *part = CMSG_FIRSTHDR(message); part; part = CMSG_NXTHDR(message, part)) {
        if (part->cmsg_type == SCM_CREDENTIALS)
            memcpy(&sender, CMSG_DATA(part), sizeof(sender));
        for (size_t at = 0; part->cmsg_type == SCM_RIGHTS && CMSG_LEN(at) < part->cmsg_len;
             at += sizeof(fd)) {
            fd_release(&fd);
            memcpy(&fd, CMSG_DATA(part) + at, sizeof(fd));
        }
    }
    return sender.uid == geteuid() ? fd_take(&fd) : -1;
}

void files_receive(int socket_fd, const struct event_sink *sink)
{
    for (int i = 0; i < MAX_FILES_AT_ONCE; i++) {
        struct event event = { .type = EVENT_FILE };
        char path[PATH_MAX];
        struct iovec parts[] = { { &event.time_ns, sizeof(event.time_ns) },
                                 { path, sizeof(path) - 1 } };
        _Alignas(struct cmsghdr) char
            control[CMSG_SPACE(sizeof(struct ucred)) + CMSG_SPACE(sizeof(int))];
        struct msghdr message = {
            .msg_iov = parts,
            .msg_iovlen = ARRAY_SIZE(parts),
            .msg_control = control,
            .msg_controllen = sizeof(control),
        };
        ssize_t size = recvmsg(socket_fd, &message, MSG_CMSG_CLOEXEC);
        if (size < 0)
            return;
        path[MAX((size_t)size, sizeof(event.time_ns)) - sizeof(event.time_ns)] = '\0';
        event.file = (struct event_file){ take_descriptor(&message), path };
        if (event.file.fd >= 0)
            event_deliver(sink, &event);
    }
}
