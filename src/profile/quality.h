// How good a profile's stacks are, and which code is to blame where they are not.
#pragma once

#include "base/json.h"
#include "profile/frames.h"
#include "profile/trust.h"

/** One function in which walks ended early for one reason, or had to guess in one way. */
struct fault {
    enum walk_end end; // WALK_COMPLETE for a guess
    enum trust guess;  // TRUST_FP or TRUST_SCAN; TRUST_NONE for an early end
    uint32_t module;
    uint32_t function;
    uint64_t weight;       // of the samples that ended early, or of the frames that were guessed
    uint64_t group_weight; // of all faults with this cause in this module
    bool is_glue;          // for want of CFI in start-up or linkage code, which nobody can mend
    bool is_perf_chain;    // a guess that perf has made, whatever CFI there was
};

struct quality {
    uint64_t samples;
    uint64_t lost;
    uint64_t stacks[STACK_STATUS_COUNT];
    struct trust_counts trust;
    uint64_t vouched; // frames with TRUST_FP that are no guess, as a runtime has led to them
    VEC(struct fault) faults; // by group, early ends before guesses, and the heaviest first
};

struct quality quality_of(const struct profile *profile, const struct stack_weights *weights);
void quality_deinit(struct quality *quality);

/**
 * By stack node: whether its frame is a guess. One that the frame pointer led to is not, if a
 * runtime has vouched for that in all its callees. The caller frees the result.
 */
bool *quality_guessed_nodes(const struct profile *profile, const struct stack_weights *weights);

/** "complete", "truncated", "broken" or "kernel_only". */
const char *stack_status_name(enum stack_status status);

static inline bool fault_is_guess(const struct fault *fault)
{
    return fault->guess != TRUST_NONE;
}

/** "guessed", "truncated" or "broken". */
const char *fault_kind(const struct fault *fault);

/** The position after the group of faults that begins at @p first. */
size_t quality_group_end(const struct quality *quality, size_t first);

/** Writes the keys "lost", "trust" and "stacks". */
void quality_write(struct json *json, const struct quality *quality);

/** Writes the key "notes". */
void quality_write_notes(struct json *json, const struct profile *profile);

/** What happened, for people. */
const char *fault_reason(const struct fault *fault);

/** What the user can do about it. */
const char *fault_remedy(const struct profile *profile, const struct fault *fault);
