// The time of each function in a recording, and how uncertain that recording shows it to be.
#pragma once

#include "profile/profile.h"

enum time_kind { TIME_SELF, TIME_TOTAL, TIME_KIND_COUNT };

/** When each run of one command begins, in a profile that was merged of several. In order. */
struct runs {
    VEC(uint64_t) starts_unix_ns;
};

/** With runs, the times are means, and the variances are of those. */
struct measure {
    uint64_t samples;
    double time_ns;
    double variance;  // of the time
    double kernel_ns; // the part of the time that was spent in the kernel
    double locality;  // 0 if it is spread evenly over the recording, up to 1 if it is in one moment

    // With runs, these take the place of the last two.
    double run_variance;   // as far as the runs differ
    double share_variance; // the same, without what slows all functions of a run alike
};

struct function_measure {
    struct measure times[TIME_KIND_COUNT];
};

/**
 * Returns @p id_count rows, which the caller frees.
 *
 * @param ids By shown function: its row.
 * @param runs At least two, or NULL.
 */
struct function_measure *measure_functions(const struct profile *profile, const uint32_t *ids,
                                           size_t id_count, bool is_script_view,
                                           const struct runs *runs);
