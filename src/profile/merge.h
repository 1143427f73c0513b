// Joins recordings into one, on the time line of the wall clock.
#pragma once

#include "base/error.h"
#include "base/key_set.h"
#include "profile/profile.h"

/** The processes or threads that the next recording may continue. */
struct open_tasks {
    struct key_set keys;
    VEC(uint32_t) rows; // by key; PROFILE_NONE once it has ended
};

/** All zeros has nothing yet. */
struct merger {
    struct profile *profile;
    struct open_tasks processes, threads;
    struct key_set foreign_sources;
    bool has_mixed_rates;
};

void merger_deinit(struct merger *merger);

/**
 * Adds @p part, whose locations are resolved, and leaves it fit only to be destroyed. Tasks keep
 * their rows from one part to the next if those come in order. An error calls the part "it".
 */
MUST_USE struct cairn_error *merger_add(struct merger *merger, struct profile *part);

/** Gives up the result, which is NULL if nothing was added. */
struct profile *merger_finish(struct merger *merger);
