// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Keeps the set of targets: the launched process, and whatever descends from it.
#pragma once

#include "engine/bpf/kernel/kernel.h"

/** The task's id as the recorder knows it. */
static ALWAYS_INLINE uint32_t visible_id(struct task_struct *task, const struct bpf_tables *shared)
{
    struct pid *pid = BPF_CORE_READ(task, thread_pid);
    struct upid *id = (void *)pid + bpf_core_field_offset(pid->numbers) +
                      (uint64_t)shared->pid_level * bpf_core_type_size(struct upid);
    return BPF_CORE_READ(id, nr);
}

/** @p parent is NULL at an exec. */
static ALWAYS_INLINE void add_target(struct task_struct *leader, const struct target *parent,
                                     struct bpf_tables *shared)
{
    uint32_t key = BPF_CORE_READ(leader, tgid);
    struct target target = {
        .mm = (uint64_t)BPF_CORE_READ(leader, mm),
        .start_time = BPF_CORE_READ(leader, start_time),
        .pid = visible_id(leader, shared),
        .image = __sync_fetch_and_add(&shared->last_image, 1) + 1,
    };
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
    return bpf_map_lookup_elem(&targets, &(uint32_t){ bpf_get_current_pid_tgid() >> 32 });
}

SEC("raw_tp/sched_process_fork")
int on_fork(struct bpf_raw_tracepoint_args *context)
{
    struct task_struct *child = (void *)context->args[1];
    struct bpf_tables *shared = get_tables();
    uint32_t id = BPF_CORE_READ(child, pid);
    const struct target *parent = current_target();
    if (!parent)
        bpf_map_delete_elem(&targets, &id); // An id can be reused before on_free() has run.
    else if (shared && id == (uint32_t)BPF_CORE_READ(child, tgid))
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
