// One stack of a profile as a list of source-level frames, innermost first, in text and in JSON.
#pragma once

#include "base/json.h"
#include "cli/terminal.h"
#include "profile/quality.h"

/** All locations of the profile are resolved. */
struct listing {
    const struct profile *profile;
    uint32_t stack; // or PROFILE_NONE
    enum walk_end end;
    bool is_script_view;
};

/** Prints a line for each frame, and one more if the stack is not whole. */
void listing_print(struct terminal *terminal, const struct listing *listing);

/** Writes the members "status", "end" and "frames" of an object. */
void listing_write(struct json *json, const struct listing *listing);

/** Prints the profile's notes as warnings. */
void listing_warn_of_notes(const struct profile *profile);
