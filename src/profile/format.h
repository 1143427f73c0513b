// The records of a .cairn file and their limits; docs/file-format.md lists the fields.
// Freestanding. These numbers are stored in files, so they never change.
#pragma once

#include "walk/frame.h"

/** What a reader shows for a row or a name that was in a damaged part. */
#define LOST_NAME "(lost)"

enum record_type {
    RECORD_END = 1,
    RECORD_META = 2,
    RECORD_STRING = 3,
    RECORD_MODULE = 4,
    RECORD_FUNCTION = 5,
    RECORD_LOCATION = 6,
    RECORD_RESOLUTION = 7,
    RECORD_PATH = 8,
    RECORD_PROCESS = 9,
    RECORD_THREAD = 10,
    RECORD_SAMPLE = 11,
    RECORD_LOSS = 12,
    RECORD_NOTE = 13,
    RECORD_LIVE_PROCESS = 14, // see profile/live_format.h
    RECORD_LIVE_THREAD = 15,
    RECORD_LIVE_SAMPLE = 16,
    RECORD_LIVE_MARKER = 17,
    RECORD_LIVE_COUNTER = 18,
    RECORD_MARKER_TYPE = 19,
    RECORD_MARKER = 20,
    RECORD_COUNTER = 21,
    RECORD_READING = 22,
    RECORD_FOREIGN_SOURCE = 23,
    RECORD_TYPE_COUNT
};

enum { FORMAT_SAMPLE_WAITING = 1 << 0 }; // a flag of a sample

enum {
    FORMAT_TRUST_BITS = 3, // a frame of a path is its location, shifted by this, and its trust
    FORMAT_MAX_STRING_SIZE = 1 << 20,
    FORMAT_MAX_MARKER_TEXT_SIZE = 1 << 15,
    FORMAT_MAX_CALLS = 4096,                // at one location
    FORMAT_MAX_DEPTH = 16 * WALK_MAX_DEPTH, // of one stack, inlined calls included
};

/**
 * What fields are stored relative to: their values in the previous record of the same type. All
 * are zero at the start of a chunk, so a chunk can be decoded without those before it.
 */
struct format_bases {
    uint64_t id[RECORD_TYPE_COUNT];
    uint64_t function_name;
    uint64_t location_address;
    uint64_t symbol_addr;
    uint64_t call_function;
    uint64_t call_line;
    uint64_t sample_time_ns;
    uint64_t marker_time_ns;
    uint64_t reading_time_ns;
};
