// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Calls the programs of parts.bpf.c. They take the verifier long, so each is loaded only when it is
// needed. The reader of labels is small, and always there.
#pragma once

#include "engine/bpf/kernel/capture.h"

// A program can call only others of its own type.
struct {
    __uint(type, BPF_MAP_TYPE_PROG_ARRAY);
    __uint(max_entries, BPF_PART_COUNT);
    __uint(key_size, sizeof(uint32_t));
    __uint(value_size, sizeof(uint32_t));
} timer_parts SEC(".maps"), wall_parts SEC(".maps");

DEFINE_CAPTURE(RUNTIME_LABELS, labels)

/** A tail call replaces only this function, so the part, if any, returns to our caller. */
static NOINLINE int call_part(void *context, void *parts, uint32_t part)
{
    bpf_tail_call(context, parts, part);
    int status = 0;
    OPAQUE(status); // The verifier allows a tail call only in a function that has a result.
    return status;
}

static ALWAYS_INLINE void capture_runtimes(void *context, void *parts, struct task_struct *task,
                                           struct bpf_workspace *workspace)
{
    workspace->capture.hints = (struct walk_hints){ 0 };
    const struct runtime_configs *configs = configs_of(workspace);
    if (!configs)
        return;
    workspace->sample.configs_serial = configs->serial;
    workspace->capture.thread_pointer = task->thread.fsbase;
    workspace->capture.max_depth = config.max_depth;
    __builtin_memcpy(workspace->capture.registers, workspace->walk.regs.values,
                     sizeof(workspace->capture.registers));
    if (configs->of[RUNTIME_LABELS].serial)
        labels_run_capture();
#pragma GCC unroll 16
    for (uint32_t kind = RUNTIME_LABELS + 1; kind < RUNTIME_KIND_COUNT; kind++)
        if (configs->of[kind].serial)
            call_part(context, parts, kind);
    if (workspace->sample.is_capture_cut) // A reader may not have got to take back its keys.
        workspace->sent_epoch++;
}
