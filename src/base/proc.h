// What /proc says about other processes. Any of them may end at any moment.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/vec.h"

enum { PROC_NAME_SIZE = 64, PROC_STAT_SIZE = 1024 };

/** Of a process or a thread. */
struct proc_stat {
    char name[PROC_NAME_SIZE];
    char state; // as ps(1) shows it
    pid_t parent;
    unsigned thread_count; // counts a main thread that has ended before the others
    int processor;         // on which it last ran
    bool is_kernel_thread;
    unsigned long long start_ticks; // since the boot
    bool is_fresh_fork;             // It has not called exec since.
    bool is_done_with_user_code;    // It is ending, dumps core, or is a worker of io_uring.
    uint64_t faults, mapped_bytes;
    uint64_t reaped_ticks; // the processor time of the children that it has waited for

    // Where exec has put things. 0 during exec and exit, and for one that we may not look at.
    uint64_t code_start, code_end, stack_start;
};

struct proc_ids {
    VEC(pid_t) ids;
};

void proc_ids_deinit(struct proc_ids *list);

/** Opens /proc/ID/NAME for reading. NULL sets errno. */
FILE *proc_open(pid_t id, const char *name);

/** False if there is no such process or thread. */
bool proc_read_stat(pid_t id, struct proc_stat *out);

/** Parses the text of a stat file, or its first PROC_STAT_SIZE bytes. */
bool proc_parse_stat(const char *text, struct proc_stat *out);

/** Reads the memory of a process or thread. Returns the bytes before the first that it cannot. */
size_t proc_read_memory(pid_t id, uint64_t addr, void *out, size_t size);

/** The first number after @p key, such as "Tgid:", in /proc/ID/status, or -1. */
long proc_status_number(pid_t id, const char *key);

/** Whether the set after @p key, such as "SigIgn:", in /proc/ID/status has the signal @p number. */
bool proc_status_has_signal(pid_t id, const char *key, int number);

/** Reads the start of a thread's file as a string, without the cost of a stream. False if empty. */
bool proc_read_text(pid_t pid, pid_t tid, const char *name, char *text, size_t size);

/** Where a thread is blocked. */
struct proc_call {
    bool is_running; // or ready to run: then nothing else is known
    long number;     // negative if it is in no system call, and has no arguments
    uint64_t arguments[6];
    uint64_t sp, pc; // 0 if it has no user stack
};

/** False if it has ended, or we may not trace it. */
bool proc_read_call(pid_t pid, pid_t tid, struct proc_call *out);

static inline bool proc_has_ended(const struct proc_stat *stat)
{
    return stat->state == 'Z' || stat->state == 'X';
}

/** What tells the files of a process from those of others. */
struct proc_identity {
    pid_t own_pid;     // in its own PID namespace
    uid_t uid;         // of the files that it creates
    uint64_t birth_ns; // of its fork, by clock_now_ns(), rounded down to a tick
};

/** False, leaving @p out as it is, if there is no such process. */
bool proc_read_identity(pid_t pid, struct proc_identity *out);

/** The process that is @p own_pid in the PID namespace with this inode, or 0. It searches /proc. */
pid_t proc_find_in_namespace(uint64_t namespace, pid_t own_pid);

/** Whether @p word is one of the arguments of @p pid. */
bool proc_has_argument(pid_t pid, const char *word);

// These append ids.
void proc_list_processes(struct proc_ids *out);
void proc_list_threads(pid_t pid, struct proc_ids *out);

/**
 * A thread through which the memory and the files of @p pid can be reached: its main thread, unless
 * that has ended before the others. 0 if all have ended.
 */
pid_t proc_live_thread(pid_t pid);
