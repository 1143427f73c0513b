// What is appended to the file meanwhile is left out.
#include "base/whole_file.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/io.h"
#include "base/scope.h"

void *whole_file_read(int fd, size_t max_size, size_t *size)
{
    struct stat status;
    if (fd < 0 || fstat(fd, &status))
        return NULL;
    if ((size_t)status.st_size > max_size) {
        errno = EFBIG;
        return NULL;
    }
    SCOPED_FREE void *bytes = alloc_zeroed(status.st_size + 1, 1);
    ssize_t count = io_read_all(fd, bytes, status.st_size);
    if (count < 0)
        return NULL;
    *size = count;
    return TAKE(bytes);
}
