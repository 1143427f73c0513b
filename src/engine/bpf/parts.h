// Loads the parts of the eBPF program that most commands can do without, or can start without.
#pragma once

#include <pthread.h>

#include "engine/bpf/program.h"

/** Begins with only `program` set, which keeps the parts that are loaded. */
struct parts {
    const struct program *program;
    bool is_tried[BPF_PART_COUNT];
    int refusals[BPF_PART_COUNT]; // errno
    unsigned walker_misses;
    bool has_loader; // which owns the walker's entry in `refusals`
    pthread_t loader;
};

/** Takes tens of milliseconds the first time for each part. Returns whether it works. */
bool parts_load(struct parts *parts, unsigned part);

/** Counts a sample that lacked the walker. After a few, that is loaded in the background. */
void parts_miss_walker(struct parts *parts);

/** Sends a note for each reader that the kernel has refused. */
void parts_report(const struct parts *parts, const struct event_sink *sink);

/** Comes before program_deinit(). */
void parts_deinit(struct parts *parts);
