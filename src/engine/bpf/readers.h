// Loads a runtime's reader into the kernel when it is first needed.
#pragma once

#include "engine/bpf/program.h"

/** All zeros has none loaded. The program keeps those that are. */
struct readers {
    bool is_tried[RUNTIME_KIND_COUNT];
    int refusals[RUNTIME_KIND_COUNT]; // errno
};

/** Takes tens of milliseconds the first time for each kind. Returns whether the reader works. */
bool readers_load(struct readers *readers, const struct program *program, enum runtime_kind kind);

/** Sends a note for each reader that the kernel has refused. */
void readers_report(const struct readers *readers, const struct event_sink *sink);
