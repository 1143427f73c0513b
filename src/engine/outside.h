// Takes a sample of a thread that stands still, from outside: runs the runtimes' readers on its
// memory and copies its stack, for the recorder to walk. It neither wakes nor stops the thread.
#pragma once

#include "engine/engine.h"

struct outside;

/** A thread, by the ids of our namespace, and where it stands. */
struct outside_thread {
    uint32_t pid, tid;
    struct walk_regs regs;   // at least the pc and the stack pointer are known
    uint64_t thread_pointer; // 0: unknown, so there are no frames of runtimes
};

struct outside *outside_create(uint32_t max_depth);
void outside_destroy(struct outside *outside);
DEFINE_SCOPED(outside)

/** As engine_type.teach_runtimes(). */
void outside_teach(struct outside *outside, uint32_t pid, const struct runtime_configs *configs);

/** Call this with each event that the engine delivers: a fork inherits, and an exec forgets. */
void outside_observe(struct outside *outside, const struct event *event);

/** Of the configurations that samples of @p pid go by now; 0: none. */
uint64_t outside_configs_serial(const struct outside *outside, uint32_t pid);

/**
 * Fills in @p out, which stays valid until the next call. False if the thread's memory cannot be
 * read. The sample is right only if the thread has not run meanwhile, which the caller checks.
 */
bool outside_sample(struct outside *outside, const struct outside_thread *thread,
                    struct event_sample *out);

/** Says that the last sample will not be delivered, so the names in it have to be sent again. */
void outside_discard(struct outside *outside);

enum outside_result {
    OUTSIDE_BLOCKED, // there is a sample
    OUTSIDE_RUNNING, // or ready to run, or it has run while we looked
    OUTSIDE_HIDDEN,  // it has ended, or we may not look at it
};

/**
 * Samples a thread if it is blocked, by what /proc says, and checks that it has not run meanwhile.
 * It needs leave to trace the thread. Sets @p turns to what outside_count_turns() gave for it.
 */
enum outside_result outside_sample_blocked(struct outside *outside, uint32_t pid, uint32_t tid,
                                           struct event_sample *out, uint64_t *turns);

/** A number that changes whenever a thread is given a processor. 0 if it has ended. */
uint64_t outside_count_turns(uint32_t pid, uint32_t tid);
