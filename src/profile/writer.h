// Saves a profile as a .cairn file, piece by piece while it grows.
#pragma once

#include "base/error.h"
#include "profile/profile.h"

struct profile_writer;

/**
 * Begins a recording on @p fd, which stays the caller's and may be a pipe.
 *
 * A write can raise SIGPIPE or SIGXFSZ. Block or ignore them to get an error instead.
 */
MUST_USE struct cairn_error *profile_writer_create(int fd, struct profile_writer **out);

/** Writes nothing: a recording that was not finished reads as cut off. */
void profile_writer_destroy(struct profile_writer *writer);
DEFINE_SCOPED(profile_writer)

/**
 * Appends what is new or changed in @p profile, which is the same one in every call. Then empties
 * its samples, losses, markers and readings, even on failure.
 *
 * After a failure, what was written stays readable, and every later call fails in the same way.
 */
MUST_USE struct cairn_error *profile_writer_flush(struct profile_writer *writer,
                                                  struct profile *profile);

/** Flushes for the last time, and marks the recording as whole. */
MUST_USE struct cairn_error *profile_writer_finish(struct profile_writer *writer,
                                                   struct profile *profile);
