// Reading the id of this boot.
#include "base/boot_id.h"

#include <fcntl.h>
#include <string.h>

#include "base/io.h"
#include "base/scope.h"

char *boot_id_read(char out[BOOT_ID_SIZE])
{
    SCOPED_FD int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    bool is_whole = fd >= 0 && io_read_all(fd, out, BOOT_ID_SIZE - 1) == BOOT_ID_SIZE - 1;
    out[is_whole ? BOOT_ID_SIZE - 1 : 0] = '\0';
    return out;
}

bool boot_id_is_current(const char *id)
{
    char current[BOOT_ID_SIZE];
    return *id && !strcmp(id, boot_id_read(current));
}
