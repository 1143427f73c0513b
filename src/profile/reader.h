// Loads a .cairn file, or as much of it as is intact.
#pragma once

#include "base/error.h"
#include "profile/profile.h"

/** What a file that could be loaded lacks. All false for a whole one. */
struct profile_damage {
    bool is_cut_off;        // it has no end mark
    bool is_damaged;        // some of it could not be used
    bool has_trailing_data; // bytes follow the end mark, and were ignored
};

/**
 * Loads the recording in @p bytes. Fails if it is foreign, newer, or beyond the format's limits;
 * the message calls the file "it".
 *
 * Whatever the bytes are, every index in the profile is valid and every enum is in range.
 * Locations of machine code may be unresolved; all others are resolved. Markers and readings are
 * in time order, and a start and its end have become one interval.
 */
MUST_USE struct cairn_error *profile_read_memory(const void *bytes, size_t size,
                                                 struct profile_damage *damage,
                                                 struct profile **out);

/** Like profile_read_memory(), from the position of @p fd to its end. It may be a pipe. */
MUST_USE struct cairn_error *profile_read(int fd, struct profile_damage *damage,
                                          struct profile **out);
