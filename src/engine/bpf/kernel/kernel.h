// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The kernel's types, as far as the program uses them, and the program's maps.
#pragma once

#include <linux/bpf.h>
#include <linux/bpf_perf_event.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "engine/bpf/kernel/access.h"

// libbpf finds the offsets of these fields in the running kernel.
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[1];
};

struct mm_struct {
    unsigned long start_stack;
};

struct thread_struct {
    unsigned long fsbase;
};

struct task_struct {
    unsigned int flags;
    int on_cpu;
    int pid, tgid;
    uint64_t start_time;
    struct mm_struct *mm;
    struct pid *thread_pid;
    struct task_struct *group_leader;
    struct css_set *cgroups;
    unsigned long sas_ss_sp, sas_ss_size;
    struct thread_struct thread;
};
#pragma clang attribute pop

enum { PF_EXITING = 0x4 };

/** A process that is being profiled. */
struct target {
    uint64_t mm; // differs from the task's while exec or exit is under way
    uint64_t start_time;
    uint64_t since_ns; // in wall mode: it may not have been in the scope before this
    uint32_t pid;      // in the recorder's namespace
    uint32_t image;    // new at each fork and exec, so what is cached under it cannot outlive them
};

/** Workers that the kernel runs for a process, as for io_uring, have none. */
static ALWAYS_INLINE bool read_user_registers(struct task_struct *task, uint64_t mm,
                                              struct pt_regs *regs)
{
    return (uint64_t)task->mm == mm && !(task->flags & PF_EXITING) &&
           !bpf_probe_read_kernel(regs, sizeof(*regs), (const void *)bpf_task_pt_regs(task)) &&
           (regs->rip || regs->rsp);
}

const volatile struct bpf_config config = { .max_depth = 1 };

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 8192);
    __uint(key_size, sizeof(uint32_t)); // the kernel's own process id
    __uint(value_size, sizeof(struct target));
} targets SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 1024);
    __uint(key_size, sizeof(uint32_t)); // target.pid
    __uint(value_size, sizeof(struct runtime_configs));
} runtimes SEC(".maps");

// Not a per-processor map, whose values are limited to 32 KiB. The recorder sets both sizes.
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(key_size, sizeof(uint32_t));
} workspaces SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(uint32_t));
    __uint(value_size, sizeof(struct bpf_tables));
} tables SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

static ALWAYS_INLINE struct bpf_tables *get_tables(void)
{
    return bpf_map_lookup_elem(&tables, &(uint32_t){ 0 });
}

static ALWAYS_INLINE struct bpf_workspace *get_workspace(void)
{
    return bpf_map_lookup_elem(&workspaces, &(uint32_t){ bpf_get_smp_processor_id() });
}
