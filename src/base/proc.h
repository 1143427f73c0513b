// What /proc says about other processes. Any of them may end at any moment.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/vec.h"

enum { PROC_NAME_SIZE = 64 };

/** Of a process or a thread. */
struct proc_stat {
    char name[PROC_NAME_SIZE];
    char state; // as ps(1) shows it
    pid_t parent;
    unsigned thread_count; // counts a main thread that has ended before the others
    bool is_kernel_thread;
};

struct proc_ids {
    VEC(pid_t) ids;
};

void proc_ids_deinit(struct proc_ids *list);

/** Opens /proc/ID/NAME for reading. NULL sets errno. */
FILE *proc_open(pid_t id, const char *name);

/** False if there is no such process or thread. */
bool proc_read_stat(pid_t id, struct proc_stat *out);

/** The first number after @p key, such as "Tgid:", in /proc/ID/status, or -1. */
long proc_status_number(pid_t id, const char *key);

static inline bool proc_has_ended(const struct proc_stat *stat)
{
    return stat->state == 'Z' || stat->state == 'X';
}

// These append ids.
void proc_list_processes(struct proc_ids *out);
void proc_list_threads(pid_t pid, struct proc_ids *out);

/**
 * A thread through which the memory and the files of @p pid can be reached: its main thread, unless
 * that has ended before the others. 0 if all have ended.
 */
pid_t proc_live_thread(pid_t pid);
