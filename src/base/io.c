// Whole reads and writes.
#include "base/io.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

/** After a failed transfer: whether to try again, once @p fd is ready for @p event. */
static bool should_retry(int fd, short event)
{
    if (errno != EAGAIN)
        return errno == EINTR;
    return poll(&(struct pollfd){ .fd = fd, .events = event }, 1, -1) >= 0 || errno == EINTR;
}

bool io_write_all(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = write(fd, (const char *)data + done, size - done);
        if (count >= 0)
            done += count;
        else if (!should_retry(fd, POLLOUT))
            return false;
    }
    return true;
}

ssize_t io_read_all(int fd, void *data, size_t size)
{
    size_t done = 0;
    while (done < size) {
        ssize_t count = read(fd, (char *)data + done, size - done);
        if (count == 0)
            break;
        if (count > 0)
            done += count;
        else if (!should_retry(fd, POLLIN))
            return -1;
    }
    return done;
}
