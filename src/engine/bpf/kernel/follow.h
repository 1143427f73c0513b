// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Keeps the set of targets: the launched process or those of scope.h, and their descendants.
#pragma once

#include "engine/bpf/kernel/kernel.h"

// In scope.h.
int adopt_current(void);
static ALWAYS_INLINE bool is_born_in_scope(struct task_struct *child, bool has_target_parent,
                                           struct bpf_tables *shared);

static ALWAYS_INLINE struct upid *upid_at(struct pid *pid, uint32_t level)
{
    return (void *)pid + bpf_core_field_offset(pid->numbers) +
           (uint64_t)level * bpf_core_type_size(struct upid);
}

/** The task's id as the recorder knows it. */
static ALWAYS_INLINE uint32_t visible_id(struct task_struct *task, const struct bpf_tables *shared)
{
    struct upid *id = upid_at(BPF_CORE_READ(task, thread_pid), shared->pid_level);
    return BPF_CORE_READ(id, nr);
}

static ALWAYS_INLINE struct target new_target(struct task_struct *leader, struct bpf_tables *shared)
{
    return (struct target){
        .mm = (uint64_t)BPF_CORE_READ(leader, mm),
        .start_time = BPF_CORE_READ(leader, start_time),
        .pid = visible_id(leader, shared),
        .image = __sync_fetch_and_add(&shared->last_image, 1) + 1,
    };
}

/** @p parent is NULL at an exec. */
static ALWAYS_INLINE void add_target(struct task_struct *leader, const struct target *parent,
                                     struct bpf_tables *shared)
{
    uint32_t key = BPF_CORE_READ(leader, tgid);
    struct target target = new_target(leader, shared);
    if (!parent)
        shared->exec_ns[target.pid % BPF_EXEC_SLOTS] = bpf_ktime_get_ns();
    const struct runtime_configs *inherited =
        parent ? bpf_map_lookup_elem(&runtimes, &parent->pid) : NULL;
    if (inherited)
        bpf_map_update_elem(&runtimes, &target.pid, inherited, BPF_ANY);
    else
        bpf_map_delete_elem(&runtimes, &target.pid);
    if (bpf_map_update_elem(&targets, &key, &target, BPF_ANY))
        __sync_fetch_and_add(&shared->lost_processes, 1);
}

static ALWAYS_INLINE struct target *current_target(void)
{
    uint32_t key = bpf_get_current_pid_tgid() >> 32;
    struct target *target = bpf_map_lookup_elem(&targets, &key);
    if (target || config.scope == BPF_SCOPE_LAUNCH || !key || !adopt_current())
        return target;
    return bpf_map_lookup_elem(&targets, &key);
}

SEC("raw_tp/sched_process_fork")
int on_fork(struct bpf_raw_tracepoint_args *context)
{
    struct task_struct *child = (void *)context->args[1];
    struct bpf_tables *shared = get_tables();
    uint32_t id = BPF_CORE_READ(child, pid);
    const struct target *parent = current_target();
    if (!shared)
        return 0;
    if (!is_born_in_scope(child, parent, shared))
        bpf_map_delete_elem(&targets, &id); // An id can be reused before on_free() has run.
    else if (id == (uint32_t)BPF_CORE_READ(child, tgid))
        add_target(child, parent, shared);
    return 0;
}

SEC("raw_tp/sched_process_exec")
int on_exec(struct bpf_raw_tracepoint_args *context)
{
    struct task_struct *task = (void *)context->args[0];
    struct bpf_tables *shared = get_tables();
    if (!shared)
        return 0;

    if (!current_target()) {
        struct bpf_pidns_info ids;
        if (bpf_get_ns_current_pid_tgid(config.pid_namespace_device, config.pid_namespace_inode,
                                        &ids, sizeof(ids)) ||
            ids.tgid != shared->launch_pid)
            return 0;
        shared->launch_pid = 0;
        shared->pid_level = BPF_CORE_READ(task, thread_pid, level);
    }
    add_target(task, NULL, shared);
    return 0;
}

SEC("raw_tp/sched_process_free")
int on_free(struct bpf_raw_tracepoint_args *context)
{
    struct task_struct *task = (void *)context->args[0];
    uint32_t id = BPF_CORE_READ(task, pid);
    struct target *target = bpf_map_lookup_elem(&targets, &id);
    if (target && target->start_time == BPF_CORE_READ(task, start_time)) {
        bpf_map_delete_elem(&runtimes, &target->pid);
        bpf_map_delete_elem(&targets, &id);
    }
    return 0;
}
