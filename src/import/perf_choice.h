// Which of a perf.data file's events becomes the profile, and what each of its samples weighs.
#pragma once

#include "import/import.h"
#include "import/perf_file.h"

struct perf_choice {
    const struct perf_source *source;
    uint64_t sample_count;
    unsigned __int128 period_sum;
};

/** Also sets the period of @p profile, and notes what is left out. */
MUST_USE struct cairn_error *perf_choose(const struct perf_file *file,
                                         const struct import_options *options,
                                         struct profile *profile, struct perf_choice *choice);

/** Whether @p entry is a sample of the chosen event. */
bool perf_choice_takes(const struct perf_choice *choice, const struct perf_file *file,
                       const struct perf_entry *entry);

/**
 * Shares out the number of samples among those of @p profile, by their @p periods. Weights are
 * whole numbers, so a sample of a short period may be removed.
 */
void perf_choice_weigh(const struct perf_choice *choice, const uint64_t *periods,
                       struct profile *profile);
