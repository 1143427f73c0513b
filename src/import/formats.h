// The readers of the formats. Each fills an empty profile.
#pragma once

#include "import/import.h"

#define PERF_MAGIC "PERFILE2"
#define PERF_MAGIC_SWAPPED "2ELIFREP"
#define PERF_MAGIC_OLD "PERFFILE"

MUST_USE struct cairn_error *
collapsed_read(struct cursor bytes, const struct import_options *options, struct profile *profile);
MUST_USE struct cairn_error *perf_read(struct cursor bytes, const struct import_options *options,
                                       struct profile *profile);

/** Sets the period of a profile whose samples do not stand for a known time. */
void import_assume_period(struct profile *profile, const struct import_options *options);

static inline bool import_starts_with(struct cursor bytes, const char *magic)
{
    return cursor_left(&bytes) >= strlen(magic) && !memcmp(bytes.at, magic, strlen(magic));
}

static inline bool import_is_utf16(struct cursor bytes)
{
    return import_starts_with(bytes, "\xff\xfe") || import_starts_with(bytes, "\xfe\xff");
}
