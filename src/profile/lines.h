// The weights of the lines of source code.
#pragma once

#include "profile/frames.h"

struct line_weight {
    uint32_t function;
    string_id file;
    uint32_t line; // 0: unknown
    uint64_t self;
    uint64_t total; // counts a sample once, however often the line is in its stack
};

struct line_weights {
    VEC(struct line_weight) rows; // by function, file and line
};

struct line_weights line_weights_of(const struct profile *profile,
                                    const struct stack_weights *weights, bool is_script_view);
void line_weights_deinit(struct line_weights *lines);

/** Gives the first of the rows of @p function, and their number. */
const struct line_weight *line_weights_find(const struct line_weights *lines, uint32_t function,
                                            size_t *count);
