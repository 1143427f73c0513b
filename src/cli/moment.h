// The values of --from and --to: a time since the start of the recordings, or one by the clock.
#pragma once

#include <stdint.h>
#include <time.h>

#include "base/error.h"

enum moment_kind { MOMENT_NONE, MOMENT_RELATIVE, MOMENT_TIME_OF_DAY, MOMENT_DATE };

struct moment {
    enum moment_kind kind;
    uint64_t ns;     // since the start; of the others, only the fraction of the second
    struct tm parts; // with tm_gmtoff, if it has a zone
    bool has_zone;   // Otherwise it is local time.
};

/** In Unix time. */
struct time_range {
    uint64_t from_ns, to_ns;
};

/** Takes 2, 1.5s, 03:12, 03:12:30.5, 2026-12-25 or 2026-12-25T03:12, and a zone: Z, UTC, +01:00. */
MUST_USE struct cairn_error *moment_parse(const char *option, const char *text, struct moment *out);

static inline bool moment_is_by_clock(const struct moment *moment)
{
    return moment->kind == MOMENT_TIME_OF_DAY || moment->kind == MOMENT_DATE;
}

/**
 * The range between two moments, for recordings that cover @p recorded. A time of day is its last
 * occurrence in the recordings, or else the nearest one, unless the other moment says which day.
 */
struct time_range moments_range(const struct moment *from, const struct moment *to,
                                struct time_range recorded);

enum { MOMENT_TEXT_SIZE = 64 };

/** In local time, as moment_parse() takes it. Returns @p out. */
const char *moment_format(uint64_t unix_ns, char out[MOMENT_TEXT_SIZE]);

/** The same, with any fraction of a second. */
const char *moment_format_exactly(uint64_t unix_ns, char out[MOMENT_TEXT_SIZE]);
