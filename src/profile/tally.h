// Sums of what a program says about itself: its markers, its counters and its tags.
#pragma once

#include "profile/profile.h"

/** The markers of one name. Percentiles are by nearest rank, so each has occurred. */
struct marker_tally {
    string_id name;
    uint64_t count;
    uint64_t unmatched; // starts and ends that have no partner
    uint64_t intervals; // the rest is about these, and 0 if there are none
    uint64_t total_ns, min_ns, p50_ns, p90_ns, p99_ns, max_ns;
};

struct counter_tally {
    uint32_t counter;
    uint64_t count;
    int64_t min, max, last;
};

struct tag_tally {
    string_id tag; // 0: the samples that have none
    uint64_t weight;
};

struct tallies {
    VEC(struct marker_tally) markers;   // the longest in total first, and then the most frequent
    VEC(struct counter_tally) counters; // those that have readings
    VEC(struct tag_tally) tags;         // the heaviest first; empty if no sample has a tag
};

/** The markers and readings of @p profile are arranged (see profile/markers.h). */
struct tallies tallies_of(const struct profile *profile);
void tallies_deinit(struct tallies *tallies);
