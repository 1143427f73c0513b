// Narrows a profile to some of its samples, so that outputs need not know about filters.
#pragma once

#include "profile/profile.h"

/** Each matches a name that equals it or fits it as a shell pattern, or an id in decimal. */
struct patterns {
    const char **items; // the texts are borrowed
    size_t count, capacity;
};

/** True if there are no patterns. */
bool patterns_match(const struct patterns *patterns, const char *name);

enum filter_state { FILTER_ANY_STATE, FILTER_RUNNING, FILTER_WAITING };

/** A sample passes if it matches one pattern of each list that has any. Zeros pass everything. */
struct filter {
    struct patterns processes;
    struct patterns containers; // These match the start of an id too.
    struct patterns threads;
    struct patterns functions; // any shown function in the stack
    struct patterns tags;
    uint64_t from_ns;
    uint64_t to_ns; // the first time that is left out; 0: none
    enum filter_state state;
};

void filter_deinit(struct filter *filter);

/**
 * Removes what does not pass. Each kind of row is judged by what it has: a marker has no tag, a
 * reading has only a process and a time, and a loss only a time. A waiting sample keeps the
 * periods that pass.
 */
void filter_apply(const struct filter *filter, struct profile *profile);
