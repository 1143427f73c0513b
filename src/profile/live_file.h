// The part of the decoder that reads a file saved by libcairn: one process, whose records come in
// any order of time and name threads by their tid alone.
#pragma once

#include "base/key_set.h"
#include "profile/live.h"

/** Holds pointers to itself, so it must not be moved. */
struct live_file {
    struct live_context live; // its process is PROFILE_NONE until the first record
    struct live_stack_cache cache;
    bool missed_process;

    // Until the end, all the threads that had one tid share a row.
    struct key_set tids;
    VEC(uint32_t) thread_rows;
    VEC(struct live_thread_event) thread_events;
};

void live_file_init(struct live_file *file, struct profile *profile);
void live_file_deinit(struct live_file *file);

/** Adds a record of one of the RECORD_LIVE types. A malformed one fails @p fields. */
void live_file_add(struct live_file *file, enum record_type type, struct cursor *fields);

/** Names the threads and sorts the samples. False if the record of the process was lost. */
bool live_file_finish(struct live_file *file);
