// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The memory that the eBPF program and the recorder share. Both come from one build.
#pragma once

#include "base/hash.h"
#include "engine/bpf/shared_wall.h"
#include "runtime/capture.h"
#include "walk/goroutine_memory.h"
#include "walk/walk.h"

enum bpf_scope { BPF_SCOPE_LAUNCH, BPF_SCOPE_PIDS, BPF_SCOPE_CGROUP, BPF_SCOPE_ALL };

/** Set before the program is loaded. */
struct bpf_config {
    uint32_t max_depth;
    uint32_t ring_size;
    uint64_t period_ns;
    uint64_t pid_namespace_device, pid_namespace_inode; // the recorder's
    uint64_t scope;                                     // enum bpf_scope
};

/** The parts that are loaded on demand: a reader for each enum runtime_kind, and then this one. */
enum { BPF_PART_WALKER = RUNTIME_KIND_COUNT, BPF_PART_COUNT };

// Records in the ring, from the kernel to the recorder.

enum bpf_record_type { BPF_RECORD_SAMPLE, BPF_RECORD_STACK_PAGE };

enum { BPF_MAX_KERNEL_FRAMES = 127 };

/** Followed by kernel frames, captured items, user frames and, if suspended, the `struct walk`. */
struct bpf_sample {
    uint8_t type;
    uint8_t end;
    uint8_t is_copy_short : 1, is_capture_cut : 1;
    uint8_t lacks_walker : 1; // It is suspended for want of BPF_PART_WALKER.
    uint8_t kernel_count;
    uint32_t cpu;
    uint64_t time_ns;
    uint64_t wait_start_ns; // 0: the thread runs
    uint64_t weight;
    uint32_t pid, tid;
    uint32_t image, generation;
    uint64_t configs_serial;
    uint64_t items_size;
    uint32_t frame_count;
    uint32_t page_count; // the last so many pages from this processor are its copy of the stack
};

struct bpf_stack_page {
    uint8_t type;
    uint32_t cpu;
    uint64_t addr;
    uint8_t bytes[ARCH_PAGE_SIZE];
};

// Each processor's workspace. Only its size matters to the recorder.

enum { BPF_RECENT_RULE_BITS = 12, BPF_WINDOW_SIZE = ARCH_PAGE_SIZE, BPF_VIEW_SIZE = KIB };

/** A piece of a runtime's own stack. Only the verifier needs the room beyond BPF_VIEW_SIZE. */
struct bpf_view {
    uint64_t addr, size;
    uint64_t words[(BPF_VIEW_SIZE + CAPTURE_MAX_VIEW_SIZE) / sizeof(uint64_t)];
};

/** The first level of the rule cache, which the kernel fills for itself. */
struct bpf_recent_rule {
    uint64_t addr;
    uint64_t generation;
    struct walk_rule rule;
};

/** Of the last thread whose sample was costly: see kernel/pace.h. */
struct bpf_pace {
    uint64_t tid;
    uint64_t rest_end_ns;
    uint64_t owed;    // periods that were left out, and count for its next sample
    uint64_t cost_ns; // of the last sample of any thread
};

/** The large tables come late: beyond 32 KiB, each access takes three instructions for one. */
struct bpf_workspace {
    uint64_t window_addr, window_size;
    uint8_t window[BPF_WINDOW_SIZE + ARCH_WORD_SIZE]; // a piece of the stack
    struct walk walk;
    struct go_range go_ranges[GO_RANGE_COUNT];
    struct capture capture;
    struct bpf_view views[CAPTURE_COURSE_COUNT];
    uint64_t sent_epoch;
    uint64_t has_missed_page; // of rules, in this sample
    uint32_t space_slot;
    uint32_t frames_offset;     // in body
    uint64_t copy_allowance_ns; // the time up to which the budget for copies is spent
    uint64_t switch_ns;         // in wall mode: of the last context switch
    uint64_t is_busy;           // with a wait, whose walk a timer can interrupt
    struct bpf_pace pace;
    struct bpf_sample sample; // while it is being taken
    struct bpf_recent_rule recent[1 << BPF_RECENT_RULE_BITS];
    struct capture_sent sent;
    struct bpf_sample header; // a copy of `sample`, which goes into the ring with the body
    uint8_t body[];
};

static inline uint32_t bpf_body_size(uint32_t max_depth)
{
    return BPF_MAX_KERNEL_FRAMES * sizeof(uint64_t) + max_depth * sizeof(struct walk_frame) +
           sizeof(struct walk) + capture_capacity(max_depth);
}

// The second level of the rule cache, which the recorder fills while the kernel reads it. An
// address leads through its space's ranges to a module's page, and through its rows to a rule.

enum {
    BPF_SPACE_SETS = 256,
    BPF_SPACE_WAYS = 2,
    BPF_RANGE_BITS = 7,
    BPF_MAX_RANGES = 1 << BPF_RANGE_BITS,
    BPF_DIRECTORY_BITS = 16,
    BPF_DIRECTORY_PROBES = 4,
    BPF_ROW_CAPACITY = 1 << 20,
    BPF_RULE_CAPACITY = 1 << 15,
    BPF_ROW_OFFSET_SHIFT = 16, // a row is its offset in the page, above the index of its rule
    BPF_PAGE_BITS = 12,
};
_Static_assert(1 << BPF_PAGE_BITS == ARCH_PAGE_SIZE, "pages of rules are pages of code");

#define BPF_MODULE_GENERATED UINT32_MAX

struct bpf_range {
    uint64_t start;
    uint64_t bias;
    uint32_t size;
    uint32_t module;
};

struct bpf_space {
    uint32_t sequence; // odd while the recorder writes
    uint32_t image, generation;
    uint32_t count;
    struct bpf_range ranges[BPF_MAX_RANGES];
};

/** In `rows`, these words precede the rows of each page. */
enum { BPF_PAGE_MODULE, BPF_PAGE_NUMBER, BPF_PAGE_ROW_COUNT, BPF_PAGE_HEADER_WORDS };

enum { BPF_EXEC_SLOTS = 4096 };

struct bpf_tables {
    uint32_t launch_pid; // in the recorder's namespace: follow it from its exec on
    uint32_t pid_level;  // of that namespace
    uint32_t last_image;
    uint32_t epoch; // changes when the recorder has emptied the directory, to reuse the rows
    uint64_t lost_samples;
    uint64_t lost_processes;

    // When attached:
    uint64_t cgroup_id;
    uint64_t cgroup_moves;            // of any process, to any cgroup
    uint64_t exec_ns[BPF_EXEC_SLOTS]; // of the last exec, by the target's id

    struct bpf_wall wall;

    struct bpf_space spaces[BPF_SPACE_SETS * BPF_SPACE_WAYS];
    uint32_t directory[1 << BPF_DIRECTORY_BITS]; // where a page is in `rows`; 0: free
    struct walk_rule rules[BPF_RULE_CAPACITY];
    uint32_t rows[BPF_ROW_CAPACITY];
};

static inline uint32_t bpf_directory_slot(uint32_t module, uint32_t page, unsigned probe)
{
    uint64_t hash = ((uint64_t)module << 32 | page) * HASH_MULTIPLIER;
    return ((hash >> (64 - BPF_DIRECTORY_BITS)) + probe) & ((1 << BPF_DIRECTORY_BITS) - 1);
}
