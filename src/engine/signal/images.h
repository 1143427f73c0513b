// Matches the programs that targets start with those that report in, to name the ones that do not.
#pragma once

#include "base/index.h"
#include "base/vec.h"
#include "engine/event.h"
#include "engine/signal/common/session.h"

/** What is known of one process id. */
struct image {
    uint32_t pid;
    uint64_t start_ns; // when it last reported in

    // An exec that has had no answer yet:
    char *path; // or NULL
    enum obstacle obstacle;
    uint64_t exec_ns, exec_cpu_ns;
};

/** All zeros is the initial state. */
struct images {
    VEC(struct image) images;
    struct index by_pid;
    VEC(char *) notes;
};

void images_deinit(struct images *images);

/** At about @p time_ns, a process with @p cpu_ns behind it begins to run @p path. */
void images_expect(struct images *images, uint32_t pid, uint64_t time_ns, uint64_t cpu_ns,
                   enum obstacle obstacle, const char *path, const struct event_sink *sink);

/** Whether a process has begun an exec, and the new program has not reported in. */
bool images_is_expected(const struct images *images, uint32_t pid);

/** Its exec has failed. */
void images_cancel(struct images *images, uint32_t pid);

/** A program has reported in, with @p cpu_ns behind it. Returns how much of that went unsampled. */
uint64_t images_arrive(struct images *images, uint32_t pid, uint64_t time_ns, uint64_t cpu_ns,
                       const char *name, const struct event_sink *sink);

/** Tells the user, once, what has stood in the way of profiling @p name. */
void images_note(struct images *images, const char *name, enum obstacle obstacle,
                 const struct event_sink *sink);

/** Names the programs that never reported in. */
void images_finish(struct images *images, const struct event_sink *sink);
