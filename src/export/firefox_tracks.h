// The threads of a Firefox Profiler file: those of the profile that have something to show.
#pragma once

#include "base/json.h"
#include "profile/profile.h"

struct firefox_track {
    struct profile_process process;
    struct profile_thread thread;
    // The viewer tells tasks apart by id alone, so after an exec or a reuse, 12 becomes "12.1".
    uint32_t pid_repeat, tid_repeat;
    VEC(struct profile_sample) samples; // in time order; long waits are in pieces
    VEC(uint32_t) markers;
};

struct firefox_tracks {
    VEC(struct firefox_track) rows; // at least one
    uint32_t *main_tracks;          // by process: the row that stands for it, or INDEX_NONE
};

struct firefox_tracks firefox_tracks_of(const struct profile *profile);
void firefox_tracks_deinit(struct firefox_tracks *tracks);

// These write the members "pid" and "tid".
void firefox_write_pid(struct json *json, const struct firefox_track *track);
void firefox_write_tid(struct json *json, const struct firefox_track *track);
