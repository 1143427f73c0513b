// SPDX-License-Identifier: MIT OR GPL-2.0-only
// The parts that are loaded on demand, each a program: the runtimes' readers, and the whole walker.
// The sampler calls them, and lends them its maps.
#include "engine/bpf/kernel/capture.h"

char program_license[] SEC("license") = "Dual MIT/GPL";

#define DEFINE_PROGRAM(kind, name)                                                                 \
    DEFINE_CAPTURE(kind, name)                                                                     \
                                                                                                   \
    SEC("perf_event") int part_##name(void *context)                                               \
    {                                                                                              \
        (void)context;                                                                             \
        name##_run_capture();                                                                      \
        return 0;                                                                                  \
    }
FOR_EACH_RUNTIME_READER(DEFINE_PROGRAM)

DEFINE_WALK(walk_step)

/** Takes over at the first step that is not a plain one. */
SEC("perf_event")
int part_walker(void *context)
{
    (void)context;
    struct bpf_workspace *workspace = get_workspace();
    if (workspace)
        workspace->sample.lacks_walker = false;
    run_walk();
    return 0;
}
