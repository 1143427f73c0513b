// The outputs of `cairn diff`.
#pragma once

#include <stdio.h>

#include "profile/compare.h"

struct diff {
    const struct comparison *comparison;
    const struct changes *changes;
    const char *const *paths; // by side
    size_t limit;             // of the functions that are listed; 0: the default
};

void diff_write_text(FILE *out, const struct diff *diff);
void diff_write_json(FILE *out, const struct diff *diff);

static inline const struct shown_function *diff_function(const struct diff *diff,
                                                         const struct function_change *row)
{
    return &diff->comparison->matching.functions.items[row->function].shown;
}
