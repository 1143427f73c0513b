// Reads the source files that a profile names. The names are untrusted: they may lead anywhere.
#pragma once

#include "base/error.h"
#include "profile/profile.h"

enum { SOURCE_MAX_SIZE = 2 * MIB };

/** Which of the files that a profile names may be shown or passed on. */
enum source_policy {
    SOURCES_NONE,
    SOURCES_SAFE, // those that look like source, are unchanged and, for root, are public
    SOURCES_CODE, // those that look like source
    SOURCES_ALL,
};

struct source_file {
    char *text; // NULL if the file was not read. Its lines end in LF or CRLF.
    VEC(uint32_t) line_starts;
    bool is_newer;    // it was changed after the recording, so its lines may have moved
    bool is_public;   // its mode and those of its folders let everyone read it
    bool is_withheld; // it could be read, but the policy does not allow it
};

/**
 * Reads @p path if @p policy allows it, and it is a regular file of at most SOURCE_MAX_SIZE bytes,
 * none of them zero. A failure leaves @p source without text.
 */
MUST_USE struct cairn_error *source_file_init(struct source_file *source,
                                              const struct profile *profile, const char *path,
                                              enum source_policy policy);

void source_file_deinit(struct source_file *source);

/** A copy of a line without its end, which the caller frees. NULL if there is no such line. */
char *source_file_line(const struct source_file *source, uint32_t line);
