// How two runs differ although nothing has changed: all functions by one factor, as when the
// machine is slower or the recording longer, and each a little by itself.
#pragma once

#include <stddef.h>

/** One function's time after over its time before. */
struct ratio {
    double log;
    double variance; // of the logarithm, as far as each recording shows it
    double locality; // as in struct measure
};

/** All are of logarithms. */
struct drift {
    double common;
    double common_variance;
    double scatter; // the standard deviation among functions, beyond what their variances explain
    double most_scatter;  // that the ratios do not rule out
    double phase_scatter; // the same among functions that run at different times
};

/** The most probable drift, if most functions have not changed. The surest ratios come first. */
struct drift drift_of(const struct ratio *ratios, size_t count);
