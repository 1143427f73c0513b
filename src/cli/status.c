// Drawing the status without getting in the way.
#include "cli/status.h"

#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <termios.h>

#include "base/alloc.h"
#include "base/scope.h"
#include "base/thread.h"
#include "cli/terminal.h"

/** The terminal is the command's. Keep off it in the background, and while it draws a screen. */
static bool may_draw(void)
{
    const char *kind = getenv("TERM");
    struct termios modes;
    return kind && strcmp(kind, "dumb") && tcgetpgrp(STDERR_FILENO) == getpgrp() &&
           !tcgetattr(STDERR_FILENO, &modes) && (modes.c_lflag & ICANON);
}

bool status_show(const char *text)
{
    if (!may_draw())
        return false;
    // It puts the cursor back, so the command's own lines stay readable.
    size_t width = terminal_for(stderr).width, size = strlen(text) + sizeof(" []") - 1;
    return width != SIZE_MAX && width >= 2 * size &&
           fprintf(stderr, "\0337\033[%zuG [%s]\0338", width - size, text) > 0;
}

void status_clear(void)
{
    if (may_draw())
        fputs("\033[K", stderr);
}

static void *count_seconds(void *context)
{
    struct activity *activity = context;
    bool is_shown = false;
    struct timespec due;
    clock_gettime(CLOCK_MONOTONIC, &due);
    for (unsigned seconds = 1; due.tv_sec++, sem_clockwait(&activity->end, CLOCK_MONOTONIC, &due);
         seconds++) {
        SCOPED_FREE char *text = alloc_format("cairn: %s, %u s", activity->name, seconds);
        is_shown |= status_show(text);
    }
    if (is_shown)
        status_clear();
    return NULL;
}

void activity_init(struct activity *activity, const char *name)
{
    *activity = (struct activity){ .name = name };
    activity->has_thread = isatty(STDERR_FILENO) && !sem_init(&activity->end, 0, 0) &&
                           thread_start(&activity->thread, count_seconds, activity);
}

void activity_deinit(struct activity *activity)
{
    if (activity->has_thread && !sem_post(&activity->end))
        pthread_join(activity->thread, NULL);
}
