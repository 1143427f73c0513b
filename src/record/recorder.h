// Drains an engine into a profile, and saves that as it grows.
#pragma once

#include "engine/engine.h"
#include "profile/profile.h"
#include "record/period.h"

struct recorder_options {
    struct engine_options engine;
    const char *command;    // for display
    const char *added_flag; // see struct jit_shared
    int output_fd;          // stays the caller's; -1: nothing is saved, and there may be cuts

    // For a recording in periods, whose profiles keep their samples until recorder_cut():
    const char *host;    // NULL for any other
    const char *service; // may be NULL

    /** Called for each sample that is kept. May be NULL. */
    void (*on_sample)(void *context, const struct profile *profile,
                      const struct profile_sample *sample);
    void *context;
};

struct recorder_counts {
    uint64_t samples; // as everywhere, a sum of weights
    uint64_t lost;
    uint64_t resumed;       // needed a copy of the stack
    uint64_t new_images;    // programs whose code the engine was taught for the first time
    uint64_t runtime_waits; // polls that found a runtime starting up: the next should come soon
};

struct recorder;

/** Borrows @p engine, and writes the beginning of the recording. */
struct cairn_error *recorder_create(struct engine *engine, const struct recorder_options *options,
                                    struct recorder **out);
void recorder_destroy(struct recorder *recorder);
DEFINE_SCOPED(recorder)

/** Has the recording's time begin now, unless a sample has been taken in already. */
void recorder_skip_set_up(struct recorder *recorder);

/** Takes in what the engine has, and saves if that is due. After an error, only finish. */
MUST_USE struct cairn_error *recorder_poll(struct recorder *recorder);

/**
 * Whether a late poll would lose nothing: the engine wakes us for all that is urgent, and no
 * process has anything that has to be read while it is there.
 */
bool recorder_can_wait(const struct recorder *recorder);

/** Names the code that has been seen so far. The result lacks the samples that are saved. */
const struct profile *recorder_resolve(struct recorder *recorder, struct symbols_cache *cache);

/**
 * Hands over the profile since the last cut, with its times from then on, and begins another. What
 * has gone unused for some cuts is freed, so that nothing grows with time. The @p count samples at
 * @p kept, which the caller has had through `on_sample`, are made to fit the new profile.
 */
struct period *recorder_cut(struct recorder *recorder, struct profile_sample *kept, size_t count);

/** Stops the engine, and takes in the rest. For a last cut, in place of recorder_finish(). */
void recorder_stop(struct recorder *recorder);

/** Has recorder_finish() note the processes that outlive the command, which has ended. */
void recorder_mark_command_ended(struct recorder *recorder);

/** Stops the engine, adds symbols and completes the recording. */
MUST_USE struct cairn_error *recorder_finish(struct recorder *recorder);

const struct recorder_counts *recorder_counts(const struct recorder *recorder);

/** After recorder_finish(): the profile, with one sample of the total weight for each stack. */
struct profile *recorder_totals(struct recorder *recorder);
