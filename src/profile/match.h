// Gives the functions of two recordings common ids, by name, so that rebuilds can be compared.
#pragma once

#include "profile/frames.h"

enum side { SIDE_BEFORE, SIDE_AFTER, SIDE_COUNT };

struct matched_function {
    struct shown_function shown; // as the later recording has it, if it does
    bool is_pooled;              // it stands for all the unnamed code of a module that has changed
};

struct matching {
    VEC(struct matched_function) functions; // by common id; these borrow from both profiles
    uint32_t *ids[SIDE_COUNT];              // by shown function
    struct profile *texts;                  // only its strings are used
};

/**
 * Functions of one name stay apart if both recordings have them in the same module or script, and
 * are merged otherwise: files may be renamed. A function without a name is matched by its offset
 * if both recordings have the very same module.
 */
struct matching matching_of(const struct profile *const profiles[SIDE_COUNT]);
void matching_deinit(struct matching *matching);
