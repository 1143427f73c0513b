// Shows a recording in the browser until the user has had enough.
#pragma once

#include "cli/input.h"

struct show_options {
    uint16_t port; // 0: choose one
    bool skips_browser;
    FILE *out; // for the viewer's address
};

/** Loads @p input and serves it until SIGINT, SIGTERM or SIGHUP. */
MUST_USE struct cairn_error *show_recording(struct input *input,
                                            const struct show_options *options);
