// The records that libcairn writes while a program runs. Freestanding.
//
// Each stands on its own, because the flight recorder forgets the oldest and cannot intern. They go
// unchanged into its ring, from there into a .cairn file, and to a recorder. Their types are in
// profile/format.h. They are stored in files, so fields are only ever added at the end.
//
// A time is in nanoseconds of CLOCK_MONOTONIC. Text is what encode_text() writes; a stack is the
// bytes of a body (see buffer/trace.h), or no bytes for none. A real is the eight bytes of a
// double.
//
// RECORD_LIVE_PROCESS  time at which the recording starts, pid; text: name.
//                      Comes before the others in a file, and is not sent to a recorder.
// RECORD_LIVE_THREAD   time, tid, whether it has ended; text: name.
// RECORD_LIVE_SAMPLE   time, tid, weight; text: tag; stack.
// RECORD_LIVE_MARKER   time, tid, enum marker_phase, duration; text: name, category, text, name of
//                      the schema; number of fields; the fields; tid of the stack's thread, its
//                      time; stack.
//                      A field is its enum marker_format; text: key, label; and its value, which
//                      is a signed number, a real or text, as the format says.
// RECORD_LIVE_COUNTER  time, tid; text: name, category, unit; the value, as a signed number.
//
// Records of a file come in any order of time.
#pragma once

#include <stdbool.h>

enum marker_phase {
    MARKER_INSTANT = 0,
    MARKER_INTERVAL = 1, // begins at its time
    MARKER_START = 2,
    MARKER_END = 3, // of the latest open start with the same thread and name
    MARKER_PHASE_COUNT
};

/** The values of enum cairn_field_format. */
enum marker_format {
    MARKER_INTEGER = 0,     // a signed number
    MARKER_BYTES = 1,       // likewise
    MARKER_NANOSECONDS = 2, // likewise
    MARKER_DECIMAL = 3,     // a real
    MARKER_PERCENTAGE = 4,  // a real; 1 is 100%
    MARKER_TEXT = 5,        // text
    MARKER_FORMAT_COUNT
};

enum { MARKER_MAX_FIELDS = 16 };

static inline bool marker_format_is_real(enum marker_format format)
{
    return format == MARKER_DECIMAL || format == MARKER_PERCENTAGE;
}
