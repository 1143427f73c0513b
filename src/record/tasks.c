// Follows processes and threads through fork, exec, renaming and exit.
#include "record/tasks.h"

#include <errno.h>
#include <signal.h>

#include "base/proc.h"
#include "buffer/record.h"

typedef void task_destroy_fn(struct task *task);

static uint32_t table_position(const struct task_table *table, uint32_t id)
{
    struct index_probe probe = index_probe(&table->index, hash_combine(0, id));
    uint32_t position;
    while ((position = index_next(&probe)) != INDEX_NONE &&
           table->tasks.items[position]->id != id) {
    }
    return position;
}

static void *table_find(const struct task_table *table, uint32_t id)
{
    uint32_t position = table_position(table, id);
    return position == INDEX_NONE ? NULL : table->tasks.items[position];
}

/** Adds @p task, in place of any with the same id. */
static void table_put(struct task_table *table, struct task *task, task_destroy_fn *destroy)
{
    uint32_t position = table_position(table, task->id);
    if (position == INDEX_NONE) {
        index_add(&table->index, hash_combine(0, task->id), table->tasks.count);
        vec_push(&table->tasks, task);
    } else {
        destroy(table->tasks.items[position]);
        table->tasks.items[position] = task;
    }
}

static void table_forget_ended(struct task_table *table, uint64_t time_ns, task_destroy_fn *destroy)
{
    size_t count = table->tasks.count;
    table->tasks.count = 0;
    index_deinit(&table->index);
    for (size_t i = 0; i < count; i++) {
        struct task *task = table->tasks.items[i];
        if (task->end_ns && task->end_ns < time_ns)
            destroy(task);
        else
            table_put(table, task, destroy);
    }
}

static void table_deinit(struct task_table *table, task_destroy_fn *destroy)
{
    VEC_FOR_EACH (task, &table->tasks)
        destroy(*task);
    vec_deinit(&table->tasks);
    index_deinit(&table->index);
}

static void thread_destroy(struct task *task)
{
    vec_deinit(&((struct thread *)task)->last_stack);
    free(task);
}

static void process_destroy(struct task *task)
{
    struct process *process = (struct process *)task;
    table_deinit(&process->threads, thread_destroy);
    jit_release(&process->jit);
    space_deinit(&process->space);
    runtimes_deinit(&process->runtimes);
    free(process);
}

void tasks_deinit(struct tasks *tasks)
{
    table_deinit(&tasks->processes, process_destroy);
    vec_deinit(&tasks->waited);
}

static void task_init(struct task *task, uint32_t id, uint64_t time_ns, const char *name)
{
    *task = (struct task){ .id = id, .row = PROFILE_NONE, .start_ns = time_ns };
    snprintf(task->name, sizeof(task->name), "%s", name);
}

/** Brings the rows of a thread and its process up to date, if it has them. */
static void write_rows(struct tasks *tasks, const struct process *process,
                       const struct thread *thread)
{
    struct profile *profile = tasks->profile;
    const struct task *task = &process->task;
    if (task->row != PROFILE_NONE)
        profile->processes.items[task->row] = (struct profile_process){
            .pid = task->id,
            .name = profile_intern_string(profile, task->name),
            .start_ns = tasks_profile_time(tasks, task->start_ns),
            .end_ns = tasks_profile_time(tasks, task->end_ns),
            .container = profile_intern_string(profile, process->container.text),
        };
    task = &thread->task;
    if (task->row != PROFILE_NONE)
        profile->threads.items[task->row] = (struct profile_thread){
            .process = process->task.row,
            .tid = task->id,
            .name = profile_intern_string(profile, task->name),
            .start_ns = tasks_profile_time(tasks, task->start_ns),
            .end_ns = tasks_profile_time(tasks, task->end_ns),
        };
}

static void keep_waited(struct tasks *tasks, struct profile_sample sample)
{
    if (sample.weight)
        vec_push(&tasks->waited, sample);
}

void tasks_end_wait(struct tasks *tasks, struct thread *thread, uint64_t time_ns)
{
    keep_waited(tasks, wait_close(&thread->wait, tasks_profile_time(tasks, time_ns),
                                  tasks->profile->meta.period_ns));
}

void tasks_cut_waits(struct tasks *tasks, uint64_t time_ns)
{
    VEC_FOR_EACH (entry, &tasks->processes.tasks) {
        struct process *process = (struct process *)*entry;
        VEC_FOR_EACH (task, &process->threads.tasks) {
            struct thread *thread = (struct thread *)*task;
            uint64_t end_ns = thread->task.end_ns ?: process->task.end_ns;
            if (end_ns)
                tasks_end_wait(tasks, thread, end_ns);
            else
                keep_waited(tasks, wait_cut(&thread->wait, tasks_profile_time(tasks, time_ns),
                                            tasks->profile->meta.period_ns));
        }
    }
}

static void end_thread(struct tasks *tasks, struct process *process, struct thread *thread,
                       uint64_t time_ns)
{
    if (!thread || thread->task.end_ns)
        return;
    thread->task.end_ns = time_ns;
    tasks_end_wait(tasks, thread, time_ns);
    if (--process->live_threads == 0)
        process->task.end_ns = time_ns;
    write_rows(tasks, process, thread);
}

static struct thread *begin_thread(struct tasks *tasks, struct process *process,
                                   const struct event *event, const char *name)
{
    struct thread *thread = alloc_zeroed(1, sizeof(*thread));
    task_init(&thread->task, event->tid, event->time_ns, name);
    end_thread(tasks, process, table_find(&process->threads, event->tid), event->time_ns);
    table_put(&process->threads, &thread->task, thread_destroy);
    process->live_threads++;
    process->task.end_ns = 0;
    return thread;
}

static struct process *begin_process(struct tasks *tasks, const struct event *event,
                                     const char *name, const struct process *parent)
{
    struct process *process = alloc_zeroed(1, sizeof(*process));
    task_init(&process->task, event->pid, event->time_ns, name);
    space_init(&process->space, parent ? &parent->space : NULL);
    process->cut_generation = process->space.generation;
    if (parent)
        runtimes_inherit(&process->runtimes, &parent->runtimes);
    begin_thread(tasks, process, event, name);

    struct process *earlier = table_find(&tasks->processes, event->pid);
    if (parent) {
        process->jit = jit_fork(parent->jit, event->time_ns);
        struct jit_ancestor ancestor = { parent->found_pid ?: parent->task.id,
                                         parent->task.start_ns, event->time_ns };
        if (!parent->jit)
            process->lineage = jit_lineage_extend(&parent->lineage, ancestor);
    } else if (earlier) {
        // It may be gone before we can look, and an exec keeps the root.
        process->space.root = root_share(earlier->space.root);
        process->jit = jit_exec(earlier->jit, event->time_ns);
    }
    if (parent || earlier) {
        process->parent_pid = parent ? parent->task.id : earlier->parent_pid;
        process->container = (parent ?: earlier)->container;
    }
    if (earlier)
        VEC_FOR_EACH (thread, &earlier->threads.tasks)
            end_thread(tasks, earlier, (struct thread *)*thread, event->time_ns);
    table_put(&tasks->processes, &process->task, process_destroy);
    return process;
}

static struct process *begin_unreported_process(struct tasks *tasks, const struct event *event)
{
    if (tasks->is_past)
        return begin_process(tasks, event, "(unknown)", NULL);
    SCOPED_FREE char *path = alloc_format("/proc/%u/comm", event->pid);
    SCOPED_FILE FILE *file = fopen(path, "re");
    char name[TASK_NAME_SIZE + 1] = "";
    size_t size = file ? fread(name, 1, TASK_NAME_SIZE, file) : 0;
    name[size - (size > 0)] = '\0'; // The kernel adds a newline.

    struct process *process = begin_process(tasks, event, size ? name : "(unknown)", NULL);
    process->space.is_stale = true;
    return process;
}

/** The kernel reports no fork or exec after that of a set-user-id program, and may lose others. */
static bool is_later_image(const struct process *process, const struct event *event)
{
    uint32_t image = process->space.taught_image;
    bool has_sample = event->type == EVENT_SAMPLE || event->type == EVENT_WAIT;
    return has_sample && image && event->sample.image > image;
}

struct process *tasks_process(struct tasks *tasks, const struct event *event)
{
    struct process *process = table_find(&tasks->processes, event->pid);
    return process && !is_later_image(process, event) ? process
                                                      : begin_unreported_process(tasks, event);
}

struct thread *tasks_thread(struct tasks *tasks, struct process *process, const struct event *event)
{
    return table_find(&process->threads, event->tid)
               ?: begin_thread(tasks, process, event, process->task.name);
}

struct thread *tasks_find_thread(const struct tasks *tasks, const struct event *event)
{
    const struct process *process = table_find(&tasks->processes, event->pid);
    return process ? table_find(&process->threads, event->tid) : NULL;
}

uint32_t process_real_pid(struct process *process)
{
    if (process->namespace_inode)
        process->found_pid =
            proc_find_in_namespace(process->namespace_inode, (pid_t)process->own_pid);
    process->namespace_inode = 0;
    return process->found_pid ?: process->task.id;
}

bool process_is_plain(const struct process *process)
{
    const struct runtimes *runtimes = &process->runtimes;
    return !process->space.has_fileless_code && !process->jit && !runtimes->configs &&
           !runtimes->pending_since_ns;
}

static void on_fork(struct tasks *tasks, const struct event *event)
{
    struct process *parent = table_find(&tasks->processes, event->parent_pid);
    if (parent)
        begin_process(tasks, event, parent->task.name, parent);
    else
        begin_unreported_process(tasks, event);
}

void tasks_update(struct tasks *tasks, const struct event *event)
{
    if (event->type == EVENT_FORK) {
        on_fork(tasks, event);
        return;
    }
    if (event->type == EVENT_EXEC) {
        begin_process(tasks, event, event->text, NULL);
        return;
    }

    struct process *process = tasks_process(tasks, event);
    if (event->type == EVENT_THREAD) {
        const struct thread *parent = table_find(&process->threads, event->parent_tid);
        bool inherits = parent && !parent->has_chosen_name && !parent->has_runtime_name;
        begin_thread(tasks, process, event, inherits ? parent->task.name : process->task.name);
    } else if (event->type == EVENT_NAMESPACE) {
        process->namespace_inode = event->namespace_inode;
        process->own_pid = event->tid;
    } else if (event->type == EVENT_EXIT && event->tid == EVENT_ALL_THREADS) {
        VEC_FOR_EACH (thread, &process->threads.tasks)
            end_thread(tasks, process, (struct thread *)*thread, event->time_ns);
    } else if (event->type == EVENT_EXIT) {
        end_thread(tasks, process, table_find(&process->threads, event->tid), event->time_ns);
    } else {
        struct thread *thread = tasks_thread(tasks, process, event);
        thread->has_runtime_name &= !strcmp(event->text, process->task.name);
        if (!thread->has_chosen_name && !thread->has_runtime_name)
            snprintf(thread->task.name, TASK_NAME_SIZE, "%s", event->text);
        if (event->tid == event->pid)
            snprintf(process->task.name, TASK_NAME_SIZE, "%s", event->text);
        write_rows(tasks, process, thread);
    }
}

void tasks_choose_name(struct tasks *tasks, const struct event *event, const char *name)
{
    struct process *process = tasks_process(tasks, event);
    struct thread *thread = tasks_thread(tasks, process, event);
    thread->has_chosen_name = true;
    snprintf(thread->task.name, TASK_NAME_SIZE, "%s", name);
    write_rows(tasks, process, thread);
}

bool thread_wants_runtime_name(const struct thread *thread, const struct process *process)
{
    return !thread->has_chosen_name &&
           (thread->has_runtime_name || !strcmp(thread->task.name, process->task.name));
}

void tasks_give_runtime_name(struct tasks *tasks, struct process *process, struct thread *thread,
                             const char *name)
{
    size_t size = text_size_within(name, TASK_NAME_SIZE);
    thread->has_runtime_name = true;
    snprintf(thread->task.name, TASK_NAME_SIZE, "%.*s", (int)size, name);
    write_rows(tasks, process, thread);
}

/** A short process may be gone by now. It has most likely been where its parent is. */
static void find_container(struct process *process)
{
    if ((process->task.end_ns ||
         !container_id_read((pid_t)process->task.id, &process->container)) &&
        !*process->container.text && process->parent_pid)
        container_id_read((pid_t)process->parent_pid, &process->container);
}

uint32_t tasks_thread_row(struct tasks *tasks, struct process *process, struct thread *thread)
{
    struct profile *profile = tasks->profile;
    if (thread->task.row != PROFILE_NONE)
        return thread->task.row;
    if (process->task.row == PROFILE_NONE) {
        if (tasks->wants_containers)
            find_container(process);
        process->task.row = profile->processes.count;
        vec_push(&profile->processes, (struct profile_process){ 0 });
    }
    thread->task.row = profile->threads.count;
    vec_push(&profile->threads, (struct profile_thread){ 0 });
    write_rows(tasks, process, thread);
    return thread->task.row;
}

void tasks_end_vanished(struct tasks *tasks, uint64_t time_ns)
{
    VEC_FOR_EACH (entry, &tasks->processes.tasks) {
        struct task *task = *entry;
        if (!task->end_ns && task->id < EVENT_FIRST_FOREIGN_PID && kill((pid_t)task->id, 0) &&
            errno == ESRCH)
            task->end_ns = time_ns;
    }
}

void tasks_forget_ended(struct tasks *tasks, uint64_t time_ns)
{
    table_forget_ended(&tasks->processes, time_ns, process_destroy);
    VEC_FOR_EACH (task, &tasks->processes.tasks)
        table_forget_ended(&((struct process *)*task)->threads, time_ns, thread_destroy);
}

void tasks_move(struct tasks *tasks, struct copier *copier)
{
    VEC_FOR_EACH (entry, &tasks->processes.tasks) {
        struct process *process = (struct process *)*entry;
        VEC_FOR_EACH (task, &process->threads.tasks) {
            struct thread *thread = (struct thread *)*task;
            if (thread->wait.is_open)
                copier_adopt_sample(copier, &thread->wait.sample);
            thread->task.row = row_map_find(&copier->threads, thread->task.row);
            vec_deinit(&thread->last_stack);
        }
        process->task.row = row_map_find(&copier->processes, process->task.row);
    }
    tasks->profile = copier->to;
}
