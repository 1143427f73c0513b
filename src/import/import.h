// Reads the files of other tools as profiles.
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "profile/profile.h"

enum import_kind { IMPORT_FOREIGN, IMPORT_COLLAPSED, IMPORT_PERF };

struct import_options {
    const char *name;         // of the file, for display
    uint64_t written_unix_ns; // when it was last written to
    const char *event;        // of perf's, the one to take; NULL: the one that is closest to time
    uint64_t period_ns;       // for a file that does not say what a sample is worth; 0: not known
};

/** Tells the kind from the first few kilobytes of a file. */
enum import_kind import_kind_of(struct cursor start);

/**
 * Reads a file of any kind. Every location of the result is resolved, and its notes say what it
 * lacks. The message of an error calls the file "it".
 */
MUST_USE struct cairn_error *
import_profile(struct cursor bytes, const struct import_options *options, struct profile **out);
