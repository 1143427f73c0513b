// Keeps a command off the terminal while a screen is on it, and its output for afterwards.
#pragma once

#include "base/error.h"

struct held_output {
    FILE *file;
    off_t shown;
    int streams[3]; // ours, while the file stands in for them
};

/** Until held_output_restore(), a child gets the file, or no input, in place of a terminal. */
MUST_USE struct cairn_error *held_output_init(struct held_output *held);
void held_output_restore(struct held_output *held);

/** Copies to standard output what has been written since the last call. */
void held_output_show(struct held_output *held);

/** Accepts all zeros. */
void held_output_deinit(struct held_output *held);
