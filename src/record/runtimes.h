// The runtimes of one process: finds them in its modules, has its engine read their frames, and
// decodes those.
#pragma once

#include "engine/engine.h"
#include "record/lend.h"

struct runtime_instance {
    const void *facts; // NULL: not detected
    uint64_t bias;
    bool is_pending; // it is not configured yet
    void *decoder;
    uint64_t mapped_size;    // of the mapping that the bias is from
    unsigned decoder_age;    // in calls of runtimes_age()
    uint64_t next_review_ns; // of a configuration that seems to be out of date

    // Unmapping is not reported, so only samples tell which of several copies is in use.
    bool has_other_copy;
    uint64_t next_move_ns;

    // The one before, for samples that were under way when it was replaced.
    void *retired_decoder;
    uint64_t retired_serial;
};

/** All zeros is a process with none. */
struct runtimes {
    struct runtime_instance instances[RUNTIME_KIND_COUNT];
    struct runtime_configs *configs;        // NULL until one is configured
    uint64_t pending_since_ns, next_try_ns; // 0: none is pending
};

/** Begins as a forked child of @p parent. */
void runtimes_inherit(struct runtimes *runtimes, const struct runtimes *parent);
void runtimes_deinit(struct runtimes *runtimes);

/** Looks for runtimes among the mappings. Each file is examined once. */
void runtimes_detect(struct runtimes *runtimes, const struct space *space);

/** Tries the pending ones, if that is due. Returns whether the configurations have changed. */
bool runtimes_configure(struct runtimes *runtimes, struct lent_process *process,
                        struct profile *profile);

/** For a runtime that reports its own configuration. */
void runtimes_set(struct runtimes *runtimes, enum runtime_kind kind,
                  const struct runtime_config *config);

/**
 * A decoder remembers all that was ever described to it. This replaces those that have lived
 * through
 * @p max_age calls, and has everything described anew. Returns whether the configurations have
 * changed.
 */
bool runtimes_age(struct runtimes *runtimes, unsigned max_age);

/**
 * Replaces the contents of @p out by the frames of all runtimes in a finished sample, whose native
 * frames they may correct. The last of those reaches up to @p end_sp.
 */
void runtimes_decode(struct runtimes *runtimes, struct lent_process *process,
                     struct event_sample *sample, uint64_t end_sp, struct runtime_stack *out);

/** What a runtime calls the thread of @p sample, which must be the last that was decoded. */
struct runtime_thread runtimes_find_thread(struct runtimes *runtimes, struct lent_process *process,
                                           const struct event_sample *sample);
