// A status at the right edge of the terminal on standard error. Elsewhere, nothing is written.
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>

/** Returns whether it was shown, and so needs status_clear(). */
bool status_show(const char *text);
void status_clear(void);

/** A step that may take long. After a second, the status names it and counts its time. */
struct activity {
    const char *name;
    bool has_thread;
    pthread_t thread;
    sem_t end;
};

/** @p activity must not move until activity_deinit(). */
void activity_init(struct activity *activity, const char *name);
void activity_deinit(struct activity *activity);

/** Shows @p name, such as "reading symbols", until the end of the block. */
#define SCOPED_ACTIVITY(name)                                                                      \
    SCOPED_DEINIT(activity) struct activity activity_;                                             \
    activity_init(&activity_, name)
