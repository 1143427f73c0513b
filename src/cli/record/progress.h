// What `cairn record` says while it runs: a status line on a terminal, or the log of -v.
#pragma once

#include "profile/trust.h"
#include "record/recorder.h"

struct progress {
    const char *engine;
    bool has_status_line, is_line_shown;
    uint64_t start_ns, shown_ns;
    struct trust_counts trust;
};

struct progress progress_begin(const char *engine, bool is_verbose);

/** For recorder_options.on_sample. */
void progress_log_trust(void *context, const struct profile *profile,
                        const struct profile_sample *sample);

void progress_update(struct progress *progress, const struct recorder_counts *counts);

/** Removes the status line, to make way for other words. */
void progress_clear(struct progress *progress);
