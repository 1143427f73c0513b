// The status line and the trust log.
#include "cli/record/progress.h"

#include <inttypes.h>

#include "base/clock.h"
#include "cli/cli.h"
#include "cli/status.h"

enum { FRAMES_PER_LOG_LINE = 5000, STATUS_INTERVAL_NS = 500 * NS_PER_MS, STATUS_SIZE = 64 };

struct progress progress_begin(const char *engine, bool is_verbose)
{
    uint64_t now = clock_now_ns();
    return (struct progress){
        .engine = engine,
        .has_status_line = !is_verbose && isatty(STDERR_FILENO),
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

void progress_update(struct progress *progress, const struct recorder_counts *counts)
{
    uint64_t now = clock_now_ns();
    if (!progress->has_status_line || now - progress->shown_ns < STATUS_INTERVAL_NS)
        return;
    char text[STATUS_SIZE];
    snprintf(text, sizeof(text), "cairn %s: %llu s, %" PRIu64 " samples", progress->engine,
             (now - progress->start_ns) / NS_PER_S, counts->samples);
    progress->is_line_shown |= status_show(text);
    progress->shown_ns = now;
}

void progress_clear(struct progress *progress)
{
    if (progress->is_line_shown)
        status_clear();
    progress->is_line_shown = false;
}
