// Gets hold of a script's source after the sample, when the process may have moved it or ended.
#pragma once

#include "runtime/runtime.h"
#include "runtime/v8/config.h"
#include "runtime/v8/items.h"
#include "runtime/v8/outline.h"

/** What a sample says of a source. */
struct v8_source_clues {
    const char *path;
    struct v8_source_place place;
    struct cursor start; // its first bytes, perhaps all or none
};

/** Empty if no text can be found that fits the clues. */
struct v8_outline v8_source_outline(const struct runtime_process *process,
                                    const struct v8_config *config,
                                    const struct v8_source_clues *clues);
