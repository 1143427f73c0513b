// The processes and threads that the tracer watches, as /proc shows them. No thread is traced to
// learn of its forks, execs or mappings: they are noticed, and reported to the recorder.
#pragma once

#include "base/key_set.h"
#include "base/proc.h"
#include "engine/outside.h"
#include "engine/ptrace/link.h"

enum { TARGET_BRIEF_WATCH_NS = 20 * NS_PER_MS };

/** What the scheduler has counted. It adds a turn's time at each of its ticks, and at the end. */
struct usage {
    uint64_t cpu_ns, queued_ns, turns;
};

struct target_thread {
    pid_t tid;
    struct target *process;
    int usage_fd, stat_fd;
    char name[PROC_NAME_SIZE];
    bool has_ended;
    bool is_newborn; // It has begun during the recording, and has no sample yet.
    uint64_t faults;

    struct usage usage;  // as last read
    struct usage parked; // when it was last known to be off the processor
    uint64_t watched_ns; // It is looked at in each tick until this time.
    bool has_slept;
    int64_t debt_ns; // processor time that no sample stands for; negative if they stand for more

    uint64_t caught_cpu_ns; // its time when a tick last found it on a processor

    // Of the stop that was last asked for.
    uint64_t asked_ns, asked_for_ns, asked_image;
    struct usage asked_usage;
    uint64_t rest_ns; // There is no other before this time.

    // Of its last stop, if that has made a call start over.
    uint64_t setback_hash; // of its registers; otherwise 0
    uint64_t setback_cpu_ns;
    long setback_sleeps;
    uint64_t spared_cpu_ns; // There is no other stop before it has used this much.

    // For strays.h.
    uint64_t children_hash; // of their ids; 0: not read yet
    uint64_t forking_ns;    // Until then it counts as one that makes children.
    uint64_t wary_ns;       // Until then a stop is taken to last as long as a child's exit.
    uint64_t sleeps_seen;
    bool is_frail;             // It has been seen in a call that a stray SIGCHLD would break.
    bool has_unchecked_socket; // It has waited for one whose options decide that.
    int socket_fd;             // of that one

    // In wall mode.
    uint64_t counted_ns; // Samples and waits cover its life up to here.
    bool has_wait;       // The recorder is repeating a stack.
    bool needs_wait;     // Its stack has to be taken even if it has not run.
};

struct code_mapping {
    uint64_t start, end, file_offset, inode;
    uint64_t fingerprint; // of some of its bytes, if its file may be rewritten; otherwise 0
};

struct target {
    pid_t pid;
    uint64_t start_ns; // of its EVENT_FORK or EVENT_EXEC; 0: it has not run the command yet
    uint64_t image;    // changes with an exec
    VEC(struct target_thread *) threads;
    uint64_t watched_ns; // the latest of its threads'
    bool has_ended_threads;
    uint64_t probation_ns; // Until then any of its threads may be frail. 0: it has had only one.
    uint64_t forking_ns;   // the latest of its threads'

    clockid_t clock;
    int64_t explained_ns; // what that clock should show, by the threads' own counts
    int64_t estate_ns;    // the debts of threads that have ended, seen or not
    uint64_t audit_ns, quiet_ns;

    // What it has collected of its children's time shows how much of that we have missed.
    pid_t parent;
    int64_t reaped_ns, reaped_explained_ns;

    VEC(struct code_mapping) mappings; // that the recorder has been told of, in order
    uint64_t mapped_bytes, scan_ns, scan_cost_ns;
    uint64_t scan_allowed_ns; // from when another is within the budget
    uint64_t unloads;         // scans that have missed a file of the last one
    bool needs_scan;
};

struct targets {
    struct engine_options options;
    struct link *link;
    struct outside *outside;
    VEC(struct target *) processes;
    struct key_set ids;                  // of threads, living or not
    VEC(struct target_thread *) threads; // by the rows of ids; NULL: ended
    size_t thread_count;
    int64_t unsampled_ns; // less than a period, left over from earlier processes
    uint64_t names_ns;    // when the names of sleeping threads are next read
};

/** Whether the children of targets are targets. */
static inline bool targets_go_by_descent(const struct targets *targets)
{
    return !targets->options.scope || targets->options.scope->kind == SCOPE_PIDS;
}

struct target_thread *targets_find_thread(const struct targets *targets, pid_t tid);
struct target *targets_find(const struct targets *targets, pid_t pid);

/** Adds a process with its threads. With @p since_ns, it has begun during the recording by then. */
struct target *targets_add(struct targets *targets, pid_t pid, uint64_t since_ns);

/** Adds the process that is about to run the command. It is reported once it does. */
void targets_expect(struct targets *targets, pid_t pid);

void targets_add_thread(struct targets *targets, struct target *process, pid_t tid,
                        uint64_t since_ns);

/** Adds the threads that the process has and we lack. */
void targets_list_threads(struct targets *targets, struct target *process, uint64_t since_ns);

/** Adds what the thread has used to its debt. False, and it is marked, if it has ended. */
bool targets_read_usage(struct target_thread *thread);

/** Reports a new name or an exec. False, and it is marked, if the thread has ended. */
bool targets_read_stat(struct targets *targets, struct target_thread *thread,
                       struct proc_stat *out);

/** Reports the new names of threads that wait: one may be named by another. */
void targets_read_names(struct targets *targets);

/** Whether there has been an exec that is not reported yet. */
bool targets_has_execed(struct target_thread *thread);

/** Reports the processor time of a process that has no stack, and clears its debts. */
void targets_settle(struct targets *targets, struct target *process);

/** Reports and frees the threads that are marked as ended, and processes that have none left. */
void targets_sweep(struct targets *targets, uint64_t since_ns);

static inline void target_watch(struct target_thread *thread, uint64_t until_ns)
{
    thread->watched_ns = MAX(thread->watched_ns, until_ns);
    thread->process->watched_ns = MAX(thread->process->watched_ns, until_ns);
}

/** Marks a thread for targets_sweep(). */
static inline void target_end(struct target_thread *thread)
{
    thread->has_ended = thread->process->has_ended_threads = true;
}

static inline struct event target_event(const struct target_thread *thread, enum event_type type,
                                        uint64_t time_ns)
{
    return (struct event){
        .type = type, .time_ns = time_ns, .pid = thread->process->pid, .tid = thread->tid
    };
}
