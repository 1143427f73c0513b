// SPDX-License-Identifier: MIT OR GPL-2.0-only
// What the eBPF program and the recorder share only in wall mode.
#pragma once

#include <stdint.h>

#include "base/macros.h"
#include "walk/arch.h"

enum {
    /** The end of so long a wait is always reported, so the recorder may look at it before. */
    BPF_LONG_WAIT_NS = 20 * NS_PER_MS,
    BPF_WAKE_COUNTERS = 1 << 16,
    BPF_SLEEPER_FRAMES = 48,
};

/** Part of `struct bpf_tables`. */
struct bpf_wall {
    uint64_t start_ns;   // 0: waits are not followed
    uint64_t listed_ns;  // when the latest listing began
    uint64_t adopted_ns; // when the latest finished one began, which has adopted the whole scope
    uint64_t is_stopped; // Then no short wait is walked, and all sleepers are listed once more.
    uint16_t wakes[BPF_WAKE_COUNTERS]; // from long waits, by the thread's id
};

/** A thread in a long wait, as the task iterator lists it. */
struct bpf_sleeper {
    uint64_t start_ns;
    uint32_t pid, tid;
    uint32_t image;
    uint16_t wakes; // while its counter has this value, the thread has not run
    uint16_t kernel_count;
    uint64_t thread_pointer;
    uint64_t regs[ARCH_REG_COUNT];
    uint64_t end; // enum walk_end: WALK_SUSPENDED if there is a user stack to walk
    uint64_t kernel_frames[BPF_SLEEPER_FRAMES];
};
