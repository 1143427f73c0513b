// One of perf's samples, and the stack in it.
#pragma once

#include "base/vec.h"
#include "import/perf_file.h"
#include "import/perf_kernel.h"

struct perf_sample {
    uint16_t cpu_mode; // PERF_RECORD_MISC_USER and so on
    uint32_t pid, tid;
    uint64_t ip, period;
    struct cursor chain;
    uint64_t abi;            // of the user's registers
    struct cursor registers; // the user's
    struct cursor stack;     // as much of it as the kernel could copy
};

/** False if the record is malformed. */
bool perf_sample_parse(const struct perf_entry *entry, const struct perf_event_attr *attr,
                       struct perf_sample *sample);

/** Whether the samples of an event have what a walk needs: a copy of the stack, and registers. */
bool perf_sample_can_be_walked(const struct perf_event_attr *attr);

/** Room for the frames of one sample. All zeros is the initial state. */
struct perf_stack {
    VEC(uint64_t) kernel_frames;
    VEC(struct walk_frame) frames;
    struct walk walk;
    struct stack_copy copy;
};

void perf_stack_deinit(struct perf_stack *stack);

/** The sample as record/replay.h takes it, without a weight. It points into @p stack. */
struct event_sample perf_sample_stack(const struct perf_sample *sample,
                                      const struct perf_event_attr *attr,
                                      const struct perf_kernel *kernel, struct perf_stack *stack);
