// How far a runtime has compiled a script function. Recordings store these numbers.
#pragma once

enum tier {
    TIER_UNKNOWN = 0, // also of all that is not script
    TIER_INTERPRETED = 1,
    TIER_BASELINE = 2,
    TIER_MIDDLE = 3, // optimized by a quick compiler
    TIER_OPTIMIZED = 4,
    TIER_COUNT
};
