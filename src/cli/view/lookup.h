// Answers the Firefox Profiler's questions for the source and the machine code of a function.
#pragma once

#include <cJSON.h>

#include "base/json.h"
#include "profile/source_file.h"

struct lookup {
    struct profile *profile;
    enum source_policy sources;
};

// These add the members of the answer to @p out, and none if they fail.

MUST_USE struct cairn_error *lookup_source(struct lookup *lookup, const cJSON *request,
                                           struct json *out);
MUST_USE struct cairn_error *lookup_assembly(struct lookup *lookup, const cJSON *request,
                                             struct json *out);
