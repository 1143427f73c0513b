// SPDX-License-Identifier: MIT OR GPL-2.0-only
// When attached: makes a target of a process in the scope, at the first moment that it is seen to
// run. Of any other process, only the ids and the cgroup are looked at.
#pragma once

#include <linux/errno.h>

#include "engine/bpf/kernel/follow.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct ns_common {
    unsigned int inum;
};

struct pid_namespace {
    struct ns_common ns;
};

struct kernfs_node {
    uint64_t id;
};

struct cgroup_subsys_state {
    struct cgroup *cgroup;
    struct cgroup_subsys_state *parent;
};

struct cgroup {
    struct cgroup_subsys_state self;
    struct kernfs_node *kn;
};

struct css_set {
    struct cgroup *dfl_cgrp;
};
#pragma clang attribute pop

enum { MAX_NAMESPACE_LEVEL = 32, MAX_CGROUP_DEPTH = 64 };

// The processes of -p and their earlier descendants, as the recorder knows them.
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(uint32_t));
    __uint(value_size, sizeof(uint32_t));
} named SEC(".maps");

/** The task's id in the recorder's namespace, or 0 if it has none there. */
static ALWAYS_INLINE uint32_t find_id(struct task_struct *task, struct bpf_tables *shared)
{
    struct pid *pid = BPF_CORE_READ(task, thread_pid);
    uint32_t deepest = BPF_CORE_READ(pid, level);
    for (uint32_t level = 0; level <= deepest && level <= MAX_NAMESPACE_LEVEL; level++) {
        struct upid *id = upid_at(pid, level);
        if (BPF_CORE_READ(id, ns, ns.inum) != config.pid_namespace_inode)
            continue;
        if (shared->pid_level != level)
            shared->pid_level = level;
        return BPF_CORE_READ(id, nr);
    }
    return 0;
}

static ALWAYS_INLINE bool is_in_cgroup(struct task_struct *task, const struct bpf_tables *shared)
{
    struct cgroup *cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp);
    for (int depth = 0; cgroup && depth < MAX_CGROUP_DEPTH; depth++) {
        if (BPF_CORE_READ(cgroup, kn, id) == shared->cgroup_id)
            return true;
        cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
    }
    return false;
}

static ALWAYS_INLINE bool adopt(struct task_struct *task)
{
    struct task_struct *leader = BPF_CORE_READ(task, group_leader);
    struct bpf_tables *shared = get_tables();
    uint32_t pid = shared ? find_id(leader, shared) : 0;
    if (!pid || (config.scope == BPF_SCOPE_PIDS && !bpf_map_lookup_elem(&named, &pid)) ||
        (config.scope == BPF_SCOPE_CGROUP && !is_in_cgroup(leader, shared)) ||
        (BPF_CORE_READ(task, flags) & PF_EXITING))
        return false;

    uint32_t key = BPF_CORE_READ(leader, tgid);
    struct target target = new_target(leader, shared);
    target.mm = (uint64_t)BPF_CORE_READ(task, mm); // The main thread may have ended.
    target.since_ns = shared->wall.adopted_ns;
    long result = bpf_map_update_elem(&targets, &key, &target, BPF_NOEXIST);
    if (result == -E2BIG)
        __sync_fetch_and_add(&shared->lost_processes, 1);
    return true;
}

/** Global, so that the verifier checks it once and from a known state. */
NOINLINE int adopt_current(void)
{
    return adopt((void *)bpf_get_current_task());
}

static ALWAYS_INLINE bool is_born_in_scope(struct task_struct *child, bool has_target_parent,
                                           struct bpf_tables *shared)
{
    if (config.scope == BPF_SCOPE_PIDS && !has_target_parent) // It may reuse an id.
        bpf_map_delete_elem(&named, &(uint32_t){ find_id(child, shared) });
    return has_target_parent && (config.scope != BPF_SCOPE_CGROUP || is_in_cgroup(child, shared));
}

/** A process is where its main thread is. */
SEC("raw_tp/cgroup_attach_task")
int on_cgroup_move(struct bpf_raw_tracepoint_args *context)
{
    struct task_struct *task = (void *)context->args[2];
    struct bpf_tables *shared = get_tables();
    uint32_t id = BPF_CORE_READ(task, pid);
    if (!shared)
        return 0;
    if (!is_in_cgroup(task, shared))
        bpf_map_delete_elem(&targets, &id);
    __sync_fetch_and_add(&shared->cgroup_moves, 1);
    return 0;
}
