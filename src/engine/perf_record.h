// The kernel's perf records about processes, as they are in a ring and in a perf.data file.
#pragma once

#include <linux/perf_event.h>

#include "engine/event.h"

enum { PERF_BUILD_ID_SIZE = 20 };

/** Steps over the header of a record, which need not be aligned. */
static inline struct perf_event_header perf_record_header(struct cursor *record)
{
    struct perf_event_header header;
    header.type = cursor_u32(record);
    header.misc = cursor_u16(record);
    header.size = cursor_u16(record);
    return header;
}

/**
 * Fills in all of @p event but its time, from the report of a fork, an exec, a new name, an exit,
 * a mapping of code or a loss. False for other and malformed records. Texts point into @p record.
 */
bool perf_record_decode(struct cursor record, struct event *event);
