// A file, unlike a pipe, neither blocks the command nor fails it once we have gone.
#include "cli/top/held_output.h"

#include <fcntl.h>

#include "base/io.h"

struct cairn_error *held_output_init(struct held_output *held)
{
    SCOPED_FD int null_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    *held = (struct held_output){ .file = null_fd < 0 ? NULL : tmpfile() };
    if (!held->file)
        return error_from_errno("cannot make a file for the command's output");
    fcntl(fileno(held->file), F_SETFD, FD_CLOEXEC);
    fcntl(fileno(held->file), F_SETFL, O_APPEND);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        held->streams[fd] = isatty(fd) ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1;
        if (held->streams[fd] >= 0)
            dup2(fd == STDIN_FILENO ? null_fd : fileno(held->file), fd);
    }
    return NULL;
}

void held_output_restore(struct held_output *held)
{
    for (int fd = STDIN_FILENO; held->file && fd <= STDERR_FILENO; fd++) {
        if (held->streams[fd] >= 0)
            dup2(held->streams[fd], fd);
        fd_release(&held->streams[fd]);
    }
}

void held_output_show(struct held_output *held)
{
    char bytes[64 * KIB];
    ssize_t size;
    while (held->file &&
           (size = pread(fileno(held->file), bytes, sizeof(bytes), held->shown)) > 0 &&
           io_write_all(STDOUT_FILENO, bytes, size))
        held->shown += size;
}

void held_output_deinit(struct held_output *held)
{
    held_output_show(held);
    stream_release(&held->file);
}
