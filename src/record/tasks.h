// The processes and threads being profiled. Only those with samples get a row in the profile.
#pragma once

#include "base/container_id.h"
#include "profile/copier.h"
#include "record/jit.h"
#include "record/runtimes.h"
#include "record/waits.h"

enum { TASK_NAME_SIZE = 64 };

/** What processes and threads have in common. */
struct task {
    uint32_t id;
    uint32_t row; // or PROFILE_NONE
    uint64_t start_ns, end_ns;
    char name[TASK_NAME_SIZE];
};

struct task_table {
    VEC(struct task *) tasks;
    struct index index;
};

/** A frame of a thread's last stack, and its node in the profile. */
struct known_frame {
    uint64_t key;
    uint32_t node;
};

struct thread {
    struct task task;
    VEC(struct known_frame) last_stack; // outermost first
    uint32_t last_generation;
    uint64_t last_jit_era;
    bool has_chosen_name;    // through libcairn, so its system name does not matter
    bool has_runtime_name;   // It stands in for a system name that is just the process's.
    uint64_t next_naming_ns; // when its runtime is asked again
    struct wait wait;
};

struct process {
    struct task task;
    struct task_table threads;
    uint32_t live_threads;
    struct space space;
    struct runtimes runtimes;
    struct jit *jit;         // NULL until it is seen to have generated code
    uint32_t cut_generation; // of its space, at the last cut
    uint32_t parent_pid;     // 0: unknown
    struct jit_lineage lineage;
    struct container_id container;

    // If its id is made up:
    uint64_t namespace_inode; // until it has been looked for
    uint32_t own_pid, found_pid;
};

/** The id by which we can reach a process. It names none if the process cannot be found. */
uint32_t process_real_pid(struct process *process);

/** Whether it has only code from files: no generated code, no runtime and no libcairn. */
bool process_is_plain(const struct process *process);

struct tasks {
    struct profile *profile;
    uint64_t start_ns; // of the recording
    bool is_past;      // The events are a recording's, so their pids name no process.
    bool wants_containers;
    struct task_table processes;
    VEC(struct profile_sample) waited; // what waits have yielded, for the caller to take
};

void tasks_deinit(struct tasks *tasks);

/** Handles EVENT_FORK, EVENT_EXEC, EVENT_THREAD, EVENT_NAME and EVENT_EXIT. */
void tasks_update(struct tasks *tasks, const struct event *event);

// These find the process or thread of an event, and make one if its beginning went unreported.
struct process *tasks_process(struct tasks *tasks, const struct event *event);
struct thread *tasks_thread(struct tasks *tasks, struct process *process,
                            const struct event *event);

/** The thread of @p event, or NULL. Makes none. */
struct thread *tasks_find_thread(const struct tasks *tasks, const struct event *event);

/** Gives the thread of @p event the name that the program has chosen for profiles. */
void tasks_choose_name(struct tasks *tasks, const struct event *event, const char *name);

/** Whether the thread has no name that tells it from its process, other than its runtime's. */
bool thread_wants_runtime_name(const struct thread *thread, const struct process *process);

void tasks_give_runtime_name(struct tasks *tasks, struct process *process, struct thread *thread,
                             const char *name);

/** The thread's row in the profile, which is added at the first call. */
uint32_t tasks_thread_row(struct tasks *tasks, struct process *process, struct thread *thread);

/** Ends the thread's wait, if it has one. So does its end. */
void tasks_end_wait(struct tasks *tasks, struct thread *thread, uint64_t time_ns);

/** Has all open waits yield what they have up to @p time_ns. */
void tasks_cut_waits(struct tasks *tasks, uint64_t time_ns);

/** Ends the processes that are gone without a report, as is usual with the signal engine. */
void tasks_end_vanished(struct tasks *tasks, uint64_t time_ns);

/** Frees the tasks that ended before @p time_ns. Samples trail an exit for a while. */
void tasks_forget_ended(struct tasks *tasks, uint64_t time_ns);

/**
 * Moves on to another profile. Open waits take their stacks along. Only the tasks that @p copier
 * has copied then have rows.
 */
void tasks_move(struct tasks *tasks, struct copier *copier);

static inline struct jit_process process_for_jit(struct process *process)
{
    return (struct jit_process){ process_real_pid(process), process->task.start_ns, &process->space,
                                 &process->runtimes, &process->lineage };
}

/** Converts an engine's time to the profile's. */
static inline uint64_t tasks_profile_time(const struct tasks *tasks, uint64_t time_ns)
{
    return time_ns > tasks->start_ns ? time_ns - tasks->start_ns : 0;
}
