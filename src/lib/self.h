// What the API keeps for each thread: its labels, its tag and its name. Async-signal-safe.
#pragma once

#include <sys/types.h>

#include "engine/signal/target/pool.h"
#include "lib/api.h"
#include "runtime/labels/stack.h"

enum { SELF_NAME_SIZE = 64 };

struct self {
    struct label_stack labels; // first: engines find it through self_current
    struct pool_slot *slot;
    pid_t tid;

    char tags[2][LABEL_TAG_SIZE]; // A sample reads one while the other is written.
    char name[SELF_NAME_SIZE];
    bool has_chosen_name;
    uint64_t name_check_ns;
    uint32_t filter_epoch; // of the flight recorder's filter that is_selected is for
    bool is_selected;
    uint32_t recorded_epoch; // of the last run of the flight recorder that has records of it
};

/** NULL until the thread first needs it. The inline code of cairn.h reads it too. */
extern __thread struct self *self_current __asm__("cairn_labels_v1_of_thread_")
    __attribute__((visibility("default")));

/** NULL if there is no memory for it. */
struct self *self_create(void);

static inline struct self *self_get(void)
{
    return LIKELY(self_current) ? self_current : self_create();
}

/** Looks at the thread's system name again, if it has been a while. */
void self_refresh_name(struct self *self, uint64_t now_ns);

/** Goes through all threads that have one. Start with *@p position at 0. NULL at the end. */
struct self *self_next(size_t *position);

/** Tells the engines where the labels are. Call once. Not async-signal-safe. */
void self_prepare(void);

void self_after_fork(void);
