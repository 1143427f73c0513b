// What `cairn record` was asked to do.
#pragma once

#include <stdbool.h>

#include "cli/session/request.h"

struct record_request {
    bool is_verbose;
    bool opens_viewer;
    const char *output;
    struct session_request session;
};

/** Leaves @p request for record_request_deinit(), on failure too. */
MUST_USE struct cairn_error *record_request_parse(int argc, char **argv,
                                                  struct record_request *request);
void record_request_deinit(struct record_request *request);
