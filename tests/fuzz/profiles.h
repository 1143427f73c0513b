// Does with a profile what the commands would.
#pragma once

#include "profile/profile.h"

/** Checks it, sums it up and exports it. @p choice picks the format and the options. */
void fuzz_use_profile(struct profile *profile, uint8_t choice);
