// What `cairn record` was asked to do.
#pragma once

#include <stdbool.h>

#include "engine/engine.h"

struct record_request {
    bool wants_help;
    bool is_verbose;
    const char *output;
    const char *engine;
    struct engine_options options;
    uint64_t duration_ns; // 0: until the command ends
    char **command;
};

extern const char record_help[];

MUST_USE struct cairn_error *record_request_parse(int argc, char **argv,
                                                  struct record_request *out);
