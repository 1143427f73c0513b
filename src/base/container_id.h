// The id of the container that a process runs in, as the name of its cgroup tells it.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

enum { CONTAINER_ID_LENGTH = 64 };

struct container_id {
    char text[CONTAINER_ID_LENGTH + 1]; // empty: none
};

/** Finds the innermost id in the text of /proc/PID/cgroup. */
struct container_id container_id_parse(const char *cgroups);

/** False, leaving @p out as it is, if there is no such process. */
bool container_id_read(pid_t pid, struct container_id *out);
