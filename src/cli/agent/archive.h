// The rolling set of recordings in the folder of `agent --dir`.
#pragma once

#include "base/error.h"
#include "profile/profile.h"

struct archive;

/** Makes the folder if it is missing. Refuses one that cannot be written, or another agent has. */
MUST_USE struct cairn_error *archive_create(const char *path, uint64_t max_size,
                                            struct archive **out);
void archive_destroy(struct archive *archive);
DEFINE_SCOPED(archive)

/** Saves @p profile, which empties its samples, and removes the oldest recordings to make room. */
MUST_USE struct cairn_error *archive_add(struct archive *archive, struct profile *profile);
