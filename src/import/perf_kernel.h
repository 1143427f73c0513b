// Whether the kernel of a perf.data file is the one that runs here, whose symbols we can read.
#pragma once

#include "import/perf_file.h"

/** All zeros is a kernel that is not this one. */
struct perf_kernel {
    bool is_same_build;
    bool is_same_boot;   // so that modules and BPF programs are where they were
    uint64_t start, end; // of its code in the recording
    uint64_t shift;      // from there to where that code is now
};

struct perf_kernel perf_kernel_identify(const struct perf_file *file, uint64_t written_unix_ns);

/** Where the code of a recorded address is now. If that is not known, one that has no name. */
uint64_t perf_kernel_address(const struct perf_kernel *kernel, uint64_t recorded_addr);
