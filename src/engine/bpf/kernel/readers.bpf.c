// SPDX-License-Identifier: MIT OR GPL-2.0-only
// One eBPF program for each runtime's reader. The sampler calls them, and lends them its maps.
#include "engine/bpf/kernel/capture.h"

char program_license[] SEC("license") = "Dual MIT/GPL";

#define DEFINE_PROGRAM(kind, name)                                                                 \
    DEFINE_CAPTURE(kind, name)                                                                     \
                                                                                                   \
    SEC("perf_event") int read_##name(void *context)                                               \
    {                                                                                              \
        (void)context;                                                                             \
        name##_run_capture();                                                                      \
        return 0;                                                                                  \
    }
FOR_EACH_RUNTIME_READER(DEFINE_PROGRAM)
