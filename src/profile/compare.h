// Which functions got slower or faster between two recordings, and which changes are only noise.
#pragma once

#include "base/json.h"
#include "profile/drift.h"
#include "profile/match.h"
#include "profile/measure.h"

/** Fewer on either side say too little about how runs vary, and are taken as one recording. */
enum { COMPARE_LEAST_RUNS = 5 };

enum verdict { VERDICT_NOISE, VERDICT_SLOWER, VERDICT_FASTER };

/** In one kind of time of one function. */
struct change {
    struct measure sides[SIDE_COUNT];
    double expected_ns; // the time before, times the common factor
    double change_ns;   // the time after, less the expected one
    double noise_ns;    // a change up to this size is noise
    enum verdict verdict;
};

struct function_change {
    uint32_t function; // a common id
    struct change changes[TIME_KIND_COUNT];
};

enum standing { STANDING_OWN_CHANGE, STANDING_TOTAL_CHANGE, STANDING_NO_CHANGE, STANDING_COUNT };

struct compare_options {
    bool is_script_view;
    bool is_absolute;   // the common factor is 1: what all functions have in common is a change too
    double min_percent; // of all time; a smaller change is noise
};

/** Two recordings of the same mode, with samples. All is borrowed but the matching. */
struct comparison {
    const struct profile *profiles[SIDE_COUNT];
    const struct runs *runs; // by side
    struct matching matching;
    struct compare_options options;
    const struct drift *drift; // NULL, or that of the recordings that these are a part of
};

struct changes {
    uint64_t samples[SIDE_COUNT];
    size_t runs[SIDE_COUNT]; // all times are means of so many
    double time_ns[SIDE_COUNT];
    double factor;  // by which all functions differ
    double scatter; // among the functions, beyond sampling: a relative standard deviation
    VEC(struct function_change) rows; // by standing, and then the largest change first
};

struct drift comparison_drift(const struct comparison *comparison);

struct changes changes_of(const struct comparison *comparison);
void changes_deinit(struct changes *changes);

/** The functions whose leading change has this verdict. */
size_t changes_count(const struct changes *changes, enum verdict verdict);

enum standing standing_of(const struct function_change *row);

/** The change that says most of a function: its own, unless only its total is beyond noise. */
const struct change *leading_change(const struct function_change *row);

/** Of the expected time. Infinite for a function that is new. */
double change_percent(const struct change *change);

/** "noise", "slower" or "faster". */
const char *verdict_name(enum verdict verdict);

/** Writes the keys "self" and "total". */
void function_change_write(struct json *json, const struct function_change *row);
