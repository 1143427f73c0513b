// The time of each function in one recording, and how uncertain that recording alone shows it to
// be.
#pragma once

#include "profile/profile.h"

enum time_kind { TIME_SELF, TIME_TOTAL, TIME_KIND_COUNT };

struct measure {
    uint64_t samples;
    double time_ns;
    double variance;  // of the time
    double kernel_ns; // the part of the time that was spent in the kernel
    double locality;  // 0 if it is spread evenly over the recording, up to 1 if it is in one moment
};

struct function_measure {
    struct measure times[TIME_KIND_COUNT];
};

/**
 * Returns @p id_count rows, which the caller frees.
 *
 * @param ids By shown function: its row.
 */
struct function_measure *measure_functions(const struct profile *profile, const uint32_t *ids,
                                           size_t id_count, bool is_script_view);
