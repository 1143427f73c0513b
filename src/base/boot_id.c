// Reading the id of this boot.
#include "base/boot_id.h"

#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

char *boot_id_read(char out[BOOT_ID_SIZE])
{
    // libcairn gets here in signal handlers, so this passes by whatever stands before open().
    long fd =
        syscall(SYS_openat, AT_FDCWD, "/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    bool is_whole = fd >= 0 && syscall(SYS_read, fd, out, BOOT_ID_SIZE - 1) == BOOT_ID_SIZE - 1;
    if (fd >= 0)
        syscall(SYS_close, fd);
    out[is_whole ? BOOT_ID_SIZE - 1 : 0] = '\0';
    return out;
}

bool boot_id_is_current(const char *id)
{
    char current[BOOT_ID_SIZE];
    return *id && !strcmp(id, boot_id_read(current));
}
