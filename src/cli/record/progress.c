// The status line and the trust log.
#include "cli/record/progress.h"

#include <inttypes.h>
#include <termios.h>

#include "base/clock.h"
#include "cli/cli.h"
#include "cli/terminal.h"

enum { FRAMES_PER_LOG_LINE = 5000, STATUS_INTERVAL_NS = 500 * NS_PER_MS, STATUS_SIZE = 64 };

struct progress progress_begin(const char *engine, bool is_verbose)
{
    const char *kind = getenv("TERM");
    uint64_t now = clock_now_ns();
    return (struct progress){
        .engine = engine,
        .has_status_line = !is_verbose && isatty(STDERR_FILENO) && kind && strcmp(kind, "dumb"),
        .start_ns = now,
        .shown_ns = now,
    };
}

void progress_log_trust(void *context, const struct profile *profile,
                        const struct profile_sample *sample)
{
    struct progress *progress = context;
    uint64_t lines = trust_total(&progress->trust) / FRAMES_PER_LOG_LINE;
    trust_add_stack(&progress->trust, profile, sample->stack, sample->weight);
    char line[TRUST_LINE_SIZE];
    if (trust_total(&progress->trust) / FRAMES_PER_LOG_LINE > lines)
        cli_say("%s", trust_format(&progress->trust, line));
}

/** The terminal is the command's. Keep off it in the background, and while it draws a screen. */
static bool may_draw(void)
{
    struct termios modes;
    return tcgetpgrp(STDERR_FILENO) == getpgrp() && !tcgetattr(STDERR_FILENO, &modes) &&
           (modes.c_lflag & ICANON);
}

/** Writes at the right edge and puts the cursor back, so the command's own lines stay readable. */
static void draw(const char *text)
{
    size_t width = terminal_for(stderr).width, size = strlen(text);
    if (width != SIZE_MAX && width >= 2 * size)
        fprintf(stderr, "\0337\033[%zuG%s\0338", width - size, text);
}

void progress_update(struct progress *progress, const struct recorder_counts *counts)
{
    uint64_t now = clock_now_ns();
    if (!progress->has_status_line || now - progress->shown_ns < STATUS_INTERVAL_NS || !may_draw())
        return;
    char text[STATUS_SIZE];
    snprintf(text, sizeof(text), " [cairn %s: %llu s, %" PRIu64 " samples]", progress->engine,
             (now - progress->start_ns) / NS_PER_S, counts->samples);
    draw(text);
    progress->shown_ns = now;
    progress->is_line_shown = true;
}

void progress_clear(struct progress *progress)
{
    if (progress->is_line_shown && may_draw())
        fputs("\033[K", stderr);
    progress->is_line_shown = false;
}
