// Brings markers and readings into the shape that outputs rely on.
#pragma once

#include "profile/profile.h"

/**
 * Sorts the markers and the readings by time, and makes an interval of each end and the latest
 * open start with its thread and name. The interval has the texts and the fields of both. A start
 * or an end that has no partner stays as it is.
 */
void markers_arrange(struct profile *profile);

/** The end of an interval, and the time of any other marker. */
static inline int64_t marker_end_ns(const struct profile_marker *marker)
{
    int64_t end_ns;
    return __builtin_add_overflow(marker->time_ns, marker->duration_ns, &end_ns) ? INT64_MAX
                                                                                 : end_ns;
}

static inline const struct profile_marker_type *marker_type(const struct profile *profile,
                                                            const struct profile_marker *marker)
{
    return &profile->marker_types.items[marker->type];
}
