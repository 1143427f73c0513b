// Builds a profile from events that another tool has recorded. Unlike the recorder, it never looks
// at a process: the pids in the events may belong to others by now.
#pragma once

#include "record/resume.h"
#include "record/tasks.h"

struct replay {
    struct profile *profile;
    struct module_set modules;
    struct tasks tasks;
    struct resumer resumer;
    uint64_t mappings_size; // in bytes, of all processes, at the last count
    size_t uncounted_mappings;
};

/** Borrows @p profile. Its times count from the events' @p start_ns. */
struct replay *replay_create(struct profile *profile, uint64_t start_ns, uint64_t end_unix_ns);
void replay_destroy(struct replay *replay);
DEFINE_SCOPED(replay)

/**
 * Takes the events about tasks and mappings, losses, and samples, in time order. Each sample
 * becomes one row of the profile.
 *
 * A sample that is WALK_SUSPENDED has one copy, which begins at the stack pointer and may end
 * anywhere. One that is WALK_SHORT_CHAIN has what the frame pointers gave, which is vetted here.
 */
void replay_handle(struct replay *replay, const struct event *event);

/** Adds the names, and notes the files that were not found. */
void replay_finish(struct replay *replay);
