// What the recorder's own files share: recorder.c, intake.c and cut.c.
#pragma once

#include "profile/writer.h"
#include "record/recorder.h"
#include "record/resume.h"
#include "record/tasks.h"
#include "record/totals.h"

/** How long samples may follow an exit: freeing a huge address space takes seconds. */
static const uint64_t exit_grace_ns = 10 * NS_PER_S;

struct recorder {
    struct engine *engine;
    struct recorder_options options;
    struct profile *profile;
    struct profile_writer *writer;
    uint64_t flush_ns, poll_ns, cut_ns;
    uint64_t doubt_end_ns; // Samples before this time may have run in mappings that were lost.
    uint64_t rescan_allowance_ns; // the time up to which the budget for extra rescans is spent
    bool has_command_ended;

    struct module_set modules;
    struct tasks tasks;
    struct jit_shared jits;
    struct resumer resumer;
    struct runtime_stack scripts;
    struct recorder_counts counts;
    struct totals totals;
};
