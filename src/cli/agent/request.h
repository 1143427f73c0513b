// The command line of `cairn agent`.
#pragma once

#include "cli/session/request.h"
#include "push/push.h"

struct agent_request {
    struct session_request session;
    uint64_t interval_ns;
    const char *service; // or NULL
    const char *folder;  // or NULL
    uint64_t folder_size;
    struct push_options push;
    bool wants_push;
};

MUST_USE struct cairn_error *agent_request_parse(int argc, char **argv, struct agent_request *out);
void agent_request_deinit(struct agent_request *request);
