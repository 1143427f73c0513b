// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Wall mode. A thread that leaves a processor only notes the time. When it returns, its stack is
// still that of the wait, whose length is now known, so only waits that complete a period are
// walked. The parts named wall_* are loaded in this mode alone.
#pragma once

#include "engine/bpf/kernel/parts.h"
#include "engine/bpf/kernel/scope.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct bpf_iter_meta {
    struct seq_file *seq;
};

struct bpf_iter__task {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
};
#pragma clang attribute pop

/** Why a sample is taken. */
struct occasion {
    uint64_t time_ns;
    uint64_t wait_start_ns; // 0: the thread runs
    uint64_t weight;
    void *parts; // for this type of program
    bool has_kernel_frames;
};

// In sampler.bpf.c.
static ALWAYS_INLINE void take_sample(void *context, const struct target *target,
                                      struct bpf_tables *shared, struct bpf_workspace *workspace,
                                      struct occasion occasion);

struct waiter {
    uint64_t out_ns;   // 0: it runs
    uint64_t carry_ns; // waited, but less than a period

    // What the iterator has last listed.
    uint64_t listed_ns, listed_serial;
};

struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct waiter);
} waiters SEC(".maps");

// Too large for the stack. Only the recorder's thread runs the iterator.
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(uint32_t));
    __uint(value_size, sizeof(struct bpf_sleeper));
} sleepers SEC(".maps");

/** A thread that we have not seen leave a processor has waited for as long as it was a target. */
static ALWAYS_INLINE struct waiter *waiter_of(struct task_struct *task, const struct target *target,
                                              const struct bpf_tables *shared)
{
    if (!shared->wall.start_ns || (task->flags & PF_EXITING))
        return NULL;
    struct waiter *waiter = bpf_task_storage_get(&waiters, task, NULL, 0);
    if (LIKELY(waiter))
        return waiter;
    uint64_t since_ns = MAX(shared->wall.start_ns, target->since_ns);
    struct waiter first = { .out_ns = MAX(since_ns, task->start_time),
                            .carry_ns = bpf_get_prandom_u32() % config.period_ns };
    return bpf_task_storage_get(&waiters, task, &first, BPF_LOCAL_STORAGE_GET_F_CREATE);
}

SEC("raw_tp/sched_switch")
int wall_on_leave(void *context)
{
    (void)context;
    struct bpf_workspace *workspace = get_workspace();
    if (!workspace)
        return 0;
    workspace->switch_ns = bpf_ktime_get_ns();
    const struct target *target = current_target();
    const struct bpf_tables *shared = target ? get_tables() : NULL;
    struct waiter *waiter = shared ? waiter_of(bpf_get_current_task_btf(), target, shared) : NULL;
    if (waiter)
        waiter->out_ns = workspace->switch_ns;
    return 0;
}

static ALWAYS_INLINE void end_wait(void *context)
{
    const struct target *target = current_target();
    struct bpf_tables *shared = target ? get_tables() : NULL;
    struct task_struct *task = bpf_get_current_task_btf();
    struct waiter *waiter = shared ? waiter_of(task, target, shared) : NULL;
    struct bpf_workspace *workspace = waiter ? get_workspace() : NULL;
    if (!workspace || !waiter->out_ns)
        return;
    // The switch itself is running time: a timer that it has held back fires in this thread.
    uint64_t start_ns = MAX(waiter->out_ns, target->since_ns),
             now = MAX(workspace->switch_ns, start_ns);
    WRITE_ONCE(waiter->out_ns, 0);

    uint64_t length_ns = now - start_ns, weight = 0;
    if (length_ns < BPF_LONG_WAIT_NS) {
        waiter->carry_ns += length_ns;
        if (LIKELY(waiter->carry_ns < config.period_ns) || shared->wall.is_stopped)
            return;
        weight = waiter->carry_ns / config.period_ns;
        waiter->carry_ns %= config.period_ns;
    } else {
        uint16_t *wakes = &shared->wall.wakes[visible_id(task, shared) % BPF_WAKE_COUNTERS];
        WRITE_ONCE(*wakes, *wakes + 1);
        if (waiter->listed_ns != start_ns) // Otherwise a loss costs only the end of the wait.
            weight = length_ns / config.period_ns;
    }

    WRITE_ONCE(workspace->is_busy, true);
    __asm__ volatile("" ::: "memory");
    take_sample(context, target, shared, workspace,
                (struct occasion){ now, start_ns, weight, &wall_parts, .has_kernel_frames = true });
    __asm__ volatile("" ::: "memory");
    WRITE_ONCE(workspace->is_busy, false);
}

/** From Linux 6.16 on. */
SEC("raw_tp/sched_exit_tp")
int wall_on_return(struct bpf_raw_tracepoint_args *context)
{
    bool has_switched = (uint8_t)context->args[0];
    if (has_switched)
        end_wait(context);
    return 0;
}

/** Before that, on finish_task_switch(). */
SEC("kprobe")
int wall_on_finish(void *context)
{
    end_wait(context);
    return 0;
}

static ALWAYS_INLINE const struct target *target_of(struct task_struct *task)
{
    uint32_t key = task->tgid;
    const struct target *target = bpf_map_lookup_elem(&targets, &key);
    if (target || config.scope == BPF_SCOPE_LAUNCH || !adopt(task))
        return target;
    return bpf_map_lookup_elem(&targets, &key);
}

/** The field has had several sizes, and is missing from kernels for one processor. */
static ALWAYS_INLINE bool is_on_processor(struct task_struct *task)
{
    return bpf_core_field_exists(task->on_cpu) && BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
}

/** Lists each long wait once, and again if the runtimes of its process have changed. */
SEC("iter/task")
int wall_list(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    const struct target *target = task ? target_of(task) : NULL;
    const struct bpf_tables *shared = target ? get_tables() : NULL;
    if (!shared || is_on_processor(task))
        return 0;
    uint32_t tid = visible_id(task, shared);
    uint16_t wakes = READ_ONCE(shared->wall.wakes[tid % BPF_WAKE_COUNTERS]);
    struct waiter *waiter = waiter_of(task, target, shared);
    uint64_t out_ns = waiter ? READ_ONCE(waiter->out_ns) : 0;
    uint64_t start_ns = MAX(out_ns, target->since_ns);
    if (!out_ns || shared->wall.listed_ns < start_ns + BPF_LONG_WAIT_NS)
        return 0;

    const struct runtime_configs *configs = bpf_map_lookup_elem(&runtimes, &target->pid);
    uint64_t serial = configs ? configs->serial : 0;
    struct bpf_sleeper *sleeper = bpf_map_lookup_elem(&sleepers, &(uint32_t){ 0 });
    if (!sleeper || (waiter->listed_ns == start_ns && waiter->listed_serial == serial &&
                     !shared->wall.is_stopped))
        return 0;

    sleeper->start_ns = start_ns;
    sleeper->pid = target->pid;
    sleeper->tid = tid;
    sleeper->image = target->image;
    sleeper->wakes = wakes;
    sleeper->thread_pointer = task->thread.fsbase;
    long size = bpf_get_task_stack(task, sleeper->kernel_frames, sizeof(sleeper->kernel_frames), 0);
    sleeper->kernel_count = size > 0 ? (uint64_t)size / sizeof(uint64_t) : 0;
    struct pt_regs regs;
    sleeper->end = WALK_KERNEL_ONLY;
    if (read_user_registers(task, target->mm, &regs)) {
        sleeper->end = ARCH_IS_NATIVE_ABI(&regs) ? WALK_SUSPENDED : WALK_FOREIGN_ABI;
        ARCH_COPY_REGISTERS(sleeper->regs, &regs);
    }
    // If the buffer is full, the kernel comes back with the same task.
    if (!bpf_seq_write(context->meta->seq, sleeper, sizeof(*sleeper))) {
        waiter->listed_ns = start_ns;
        waiter->listed_serial = serial;
    }
    return 0;
}
