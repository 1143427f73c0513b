// Docker, containerd, CRI-O and Podman name a cgroup by 64 hexadecimal digits: either alone, or as
// systemd's "RUNTIME-ID.scope".
#include "base/container_id.h"

#include "base/proc.h"
#include "base/text.h"

#define MONITOR_PREFIX "conmon-" // It watches a container from outside.

struct container_id container_id_parse(const char *cgroups)
{
    struct container_id id = { "" };
    for (const char *at = cgroups; *at;) {
        size_t length = strspn(at, "0123456789abcdef"), before = at - cgroups;
        bool is_monitor = before >= strlen(MONITOR_PREFIX) &&
                          text_starts_with(at - strlen(MONITOR_PREFIX), MONITOR_PREFIX);
        if (length == CONTAINER_ID_LENGTH && before && strchr("/-:", at[-1]) &&
            strchr("/.\n", at[length]) && !is_monitor)
            memcpy(id.text, at, length);
        at += MAX(length, 1);
    }
    return id;
}

bool container_id_read(pid_t pid, struct container_id *out)
{
    SCOPED_FILE FILE *file = proc_open(pid, "cgroup");
    char text[8 * KIB];
    size_t size = file ? fread(text, 1, sizeof(text) - 1, file) : 0;
    text[size] = '\0';
    if (size)
        *out = container_id_parse(text);
    return size;
}
