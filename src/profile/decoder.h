// Builds a profile from the records of a .cairn file, of which any may be missing or malformed.
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "base/key_set.h"
#include "profile/format.h"
#include "profile/live_file.h"

/** From the ids of a file to the indexes of the model. They differ once a row is lost. */
struct id_map {
    struct key_set ids;
    VEC(uint32_t) indexes;
};

struct decoder {
    struct profile *profile; // borrowed
    struct id_map strings, modules, functions, locations, stacks, processes, threads;
    struct id_map marker_types, counters;
    struct key_set notes, foreign_sources;
    struct format_bases bases;
    VEC(struct profile_call) calls; // of the record being decoded
    struct live_file live;

    bool saw_end;
    bool saw_unknown_mode;
    bool missed_rows; // a record referred to a row that the file did not give
};

void decoder_init(struct decoder *decoder, struct profile *profile);
void decoder_deinit(struct decoder *decoder);

/** Adds one chunk's records. False if one is malformed: it and those after it are left out. */
bool decoder_add_chunk(struct decoder *decoder, struct cursor records);

/** Completes the profile. Fails if it is beyond the format's limits or this release. */
MUST_USE struct cairn_error *decoder_finish(struct decoder *decoder);
