// The kernel's reports of when the targets' threads leave a processor and return to one. They need
// no privileges, and disturb no thread.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/vec.h"

enum switch_type {
    SWITCH_IN,
    SWITCH_BLOCKED,
    SWITCH_PREEMPTED,
    SWITCH_NAME,
    SWITCH_EXEC,
    SWITCH_EXIT,
    SWITCH_LOST, // reports after this time are missing; it has no thread
};

enum { SWITCH_NAME_SIZE = 16 };

struct switch_record {
    uint64_t time_ns;
    uint32_t pid, tid;
    enum switch_type type;
    char name[SWITCH_NAME_SIZE]; // of a SWITCH_NAME
};

struct switch_ring {
    int fd;
    struct perf_event_mmap_page *control;
};

/** All zeros reports nothing. */
struct switches {
    VEC(struct switch_ring) rings;
    VEC(struct switch_record) records;
};

/** Follows @p pid from its next exec on, with its descendants. False if that is not allowed. */
bool switches_follow(struct switches *switches, pid_t pid);

/** Replaces the records by those since the last call, in time order. */
void switches_read(struct switches *switches);

void switches_deinit(struct switches *switches);
