// SPDX-License-Identifier: MIT OR GPL-2.0-only
// Runs the runtimes' readers. Only that of labels is part of the sampler: the others take the
// verifier long, so they are programs of their own, which are loaded when they are needed.
#pragma once

#include "engine/bpf/kernel/capture.h"

// By enum runtime_kind. A program can call only others of its own type.
struct {
    __uint(type, BPF_MAP_TYPE_PROG_ARRAY);
    __uint(max_entries, RUNTIME_KIND_COUNT);
    __uint(key_size, sizeof(uint32_t));
    __uint(value_size, sizeof(uint32_t));
} timer_readers SEC(".maps"), wall_readers SEC(".maps");

DEFINE_CAPTURE(RUNTIME_LABELS, labels)

/** A tail call replaces only this function, so the reader returns to our caller. */
static NOINLINE int call_reader(void *context, void *readers, uint32_t kind)
{
    bpf_tail_call(context, readers, kind);
    int status = 0;
    OPAQUE(status); // The verifier allows a tail call only in a function that has a result.
    return status;
}

static ALWAYS_INLINE void capture_runtimes(void *context, void *readers, struct task_struct *task,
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
    labels_run_capture();
#pragma GCC unroll 16
    for (uint32_t kind = RUNTIME_LABELS + 1; kind < RUNTIME_KIND_COUNT; kind++)
        if (configs->of[kind].serial)
            call_reader(context, readers, kind);
    if (workspace->sample.is_capture_cut) // A reader may not have got to take back its keys.
        workspace->sent_epoch++;
}
