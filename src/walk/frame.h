// SPDX-License-Identifier: MIT OR GPL-2.0-only
// What a walk yields: frames, how each was found, and why the walk ended.
// The numbers of `trust` and `walk_end` are stored in recordings, so they never change.
#pragma once

#include <stdbool.h>
#include <stdint.h>

/** How a native frame was found. From CTX on, each is weaker than the one before. */
enum trust {
    TRUST_NONE = 0, // anything else
    TRUST_CTX = 1,  // from the registers: exactly one per walk
    TRUST_CFI = 2,  // by the call-frame information of its callee
    TRUST_FP = 3,   // by the frame pointer, or by the instruction that its callee stood at
    TRUST_SCAN = 4, // by searching the stack for a return address
    TRUST_COUNT
};

enum walk_end {
    WALK_CONTINUE = 0, // not an end
    WALK_COMPLETE = 1,
    WALK_KERNEL_ONLY = 2, // there was no user stack, as during exec and exit

    // Truncated: a limit of ours.
    WALK_DEPTH_LIMIT = 3,
    WALK_SCAN_LIMIT = 4, // one more frame was found by scanning; it is counted but not kept
    WALK_COPY_LIMIT = 5, // the copy of the stack was over budget or too short
    WALK_STALE_RULES = 6,
    WALK_BUFFER_FULL = 7,

    // Broken.
    WALK_NO_CALLER = 8, // no CFI, and neither the frame pointer nor a scan helped
    WALK_UNREADABLE = 9,
    WALK_BAD_RETURN = 10, // the return address is not in code
    WALK_NO_PROGRESS = 11,
    WALK_BAD_CFI = 12,
    WALK_FOREIGN_ABI = 13,
    WALK_DAMAGED = 14, // the outer frames were in a lost part of the recording

    // In stacks that were imported. All but the last are truncated.
    WALK_SHORT_COPY = 15,   // perf's copy of the stack ends early
    WALK_SHORT_CHAIN = 16,  // so does its chain of frame pointers
    WALK_GAPPED_CHAIN = 17, // that chain skips a caller
    WALK_MARKED_TRUNCATED = 18,
    WALK_MARKED_BROKEN = 19,
    WALK_END_COUNT,

    WALK_SUSPENDED = 255, // not an end: another environment can resume the walk
};

enum stack_status {
    STACK_COMPLETE,
    STACK_TRUNCATED,
    STACK_BROKEN,
    STACK_KERNEL_ONLY,
    STACK_STATUS_COUNT
};

enum { WALK_DEFAULT_DEPTH = 4096, WALK_MAX_DEPTH = 65536 };

/** One native frame, as engines pass it to the recorder. */
struct walk_frame {
    uint64_t pc : 59;
    uint64_t is_return : 1; // pc is a return address, so the frame's instruction is at pc - 1
    uint64_t trust : 4;
    uint64_t sp;
};
_Static_assert(sizeof(struct walk_frame) == 16, "shared between processes and with the kernel");

static inline struct walk_frame walk_frame_make(uint64_t pc, uint64_t sp, enum trust trust,
                                                bool is_return)
{
    return (struct walk_frame){ .pc = pc, .is_return = is_return, .trust = trust, .sp = sp };
}

/** An address inside the instruction that the frame is executing. */
static inline uint64_t walk_frame_address(const struct walk_frame *frame)
{
    return (uint64_t)frame->pc - frame->is_return;
}

/** The status that an end stands for. An unknown end is a broken one. */
enum stack_status walk_end_status(enum walk_end end);

/** A stable identifier for JSON, such as "depth_limit". */
const char *walk_end_name(enum walk_end end);

/** What happened, for people. */
const char *walk_end_reason(enum walk_end end);

/** What the user can do about it. Empty if the stack lacks nothing. */
const char *walk_end_remedy(enum walk_end end);

/** "ctx", "cfi", "fp", "scan" or "none". */
const char *trust_name(enum trust trust);
