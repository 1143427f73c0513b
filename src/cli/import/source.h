// The bytes of a file to import: mapped if possible, and otherwise read and gunzipped.
#pragma once

#include "import/import.h"

/** All zeros is the initial state. */
struct import_source {
    struct cursor bytes;
    uint64_t written_unix_ns;
    bool is_own;     // It is a file of this user's.
    bool is_cut_off; // as far as gzip can tell

    void *mapping;
    VEC(uint8_t) buffer;
};

/** @p fd stays the caller's, and may be a pipe. The message of an error calls the file "it". */
MUST_USE struct cairn_error *import_source_load(struct import_source *source, int fd);

void import_source_deinit(struct import_source *source);
