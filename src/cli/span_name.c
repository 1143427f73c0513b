// Times in names are UTC, so that they sort, and mean the same on every machine.
#include "cli/span_name.h"

#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "base/scope.h"

#define DATE_FORMAT "agent-%Y%m%dT%H%M%S."

enum { MS_PER_S = 1000 };

char *span_name_format(struct span span)
{
    struct tm parts = { 0 };
    char date[64];
    gmtime_r(&(time_t){ (time_t)(span.start_unix_ms / MS_PER_S) }, &parts);
    strftime(date, sizeof(date), DATE_FORMAT, &parts);
    return alloc_format("%s%03" PRIu64 "Z-%" PRIu64 "ms.cairn", date, span.start_unix_ms % MS_PER_S,
                        span.duration_ms);
}

bool span_name_parse(const char *name, struct span *out)
{
    struct tm parts = { 0 };
    char *rest = strptime(name, DATE_FORMAT, &parts);
    if (!rest)
        return false;
    struct span span = { .start_unix_ms = (uint64_t)timegm(&parts) * MS_PER_S };
    span.start_unix_ms += strtoull(rest, &rest, 10);
    span.duration_ms = strtoull(rest + strspn(rest, "Z-"), NULL, 10);
    SCOPED_FREE char *again = span_name_format(span);
    if (strcmp(name, again))
        return false;
    *out = span;
    return true;
}
