// Filtering samples. Names are matched once per thread and function, not once per sample.
#include "profile/filter.h"

#include <fnmatch.h>

#include "base/text.h"
#include "profile/frames.h"
#include "profile/markers.h"

void filter_deinit(struct filter *filter)
{
    vec_deinit(&filter->processes);
    vec_deinit(&filter->containers);
    vec_deinit(&filter->threads);
    vec_deinit(&filter->functions);
    vec_deinit(&filter->tags);
}

/** A name that is copied from a report has `\xNN` for its odd bytes. */
static bool matches_as_shown(const char *pattern, const char *name)
{
    if (!strstr(pattern, "\\x"))
        return false;
    SCOPED_FREE char *shown = text_printable(name);
    return !strcmp(pattern, shown) || !fnmatch(pattern, shown, FNM_NOESCAPE);
}

bool patterns_match(const struct patterns *patterns, const char *name)
{
    VEC_FOR_EACH (pattern, patterns)
        if (!strcmp(*pattern, name) || !fnmatch(*pattern, name, 0) ||
            matches_as_shown(*pattern, name))
            return true;
    return !patterns->count;
}

static bool matches_task(const struct patterns *patterns, const char *name, uint32_t id)
{
    char digits[sizeof("4294967295")];
    snprintf(digits, sizeof(digits), "%u", id);
    VEC_FOR_EACH (pattern, patterns)
        if (!strcmp(*pattern, digits))
            return true;
    return patterns_match(patterns, name);
}

static bool matches_container(const struct patterns *patterns, const char *id)
{
    VEC_FOR_EACH (pattern, patterns)
        if (**pattern && text_starts_with(id, *pattern))
            return true;
    return patterns_match(patterns, id);
}

static bool *passing_processes(const struct filter *filter, const struct profile *profile)
{
    bool *passes = alloc_zeroed(profile->processes.count, sizeof(bool));
    for (size_t i = 0; i < profile->processes.count; i++) {
        const struct profile_process *process = &profile->processes.items[i];
        passes[i] =
            matches_task(&filter->processes, profile_string(profile, process->name),
                         process->pid) &&
            matches_container(&filter->containers, profile_string(profile, process->container));
    }
    return passes;
}

static bool *passing_threads(const struct filter *filter, const struct profile *profile,
                             const bool *process_passes)
{
    bool *passes = alloc_zeroed(profile->threads.count, sizeof(bool));
    for (size_t i = 0; i < profile->threads.count; i++) {
        const struct profile_thread *thread = &profile->threads.items[i];
        passes[i] =
            matches_task(&filter->threads, profile_string(profile, thread->name), thread->tid) &&
            process_passes[thread->process];
    }
    return passes;
}

static bool *passing_stacks(const struct filter *filter, const struct profile *profile)
{
    SCOPED_FREE bool *is_wanted = alloc_zeroed(shown_function_count(profile), sizeof(bool));
    for (size_t i = 0; i < shown_function_count(profile); i++)
        is_wanted[i] = patterns_match(&filter->functions, shown_function(profile, i).name);

    bool *passes = alloc_zeroed(profile->stacks.count, sizeof(bool));
    for (size_t i = 0; i < profile->stacks.count; i++) {
        const struct profile_stack *node = &profile->stacks.items[i];
        if (node->parent != PROFILE_NONE)
            passes[i] = passes[node->parent];
        else if (shown_root(profile, node->end) != PROFILE_NONE)
            passes[i] = is_wanted[shown_root(profile, node->end)];

        const struct profile_location *location = stack_location(profile, i);
        for (uint32_t depth = 0; depth < location->call_count && !passes[i]; depth++)
            passes[i] = is_wanted[location_function(profile, location, depth)];
    }
    return passes;
}

/** By string. */
static bool *passing_tags(const struct filter *filter, const struct profile *profile)
{
    bool *passes = alloc_zeroed(profile->strings.count, sizeof(bool));
    for (size_t i = 0; i < profile->strings.count; i++)
        passes[i] = patterns_match(&filter->tags, profile_string(profile, i));
    return passes;
}

static bool time_passes(const struct filter *filter, uint64_t time_ns)
{
    return time_ns >= filter->from_ns && (!filter->to_ns || time_ns < filter->to_ns);
}

/** Returns whether anything is left of the sample. */
static bool clip_sample(const struct filter *filter, struct profile_sample *sample,
                        uint64_t period_ns)
{
    if (!sample->is_waiting)
        return filter->state != FILTER_WAITING && time_passes(filter, sample->time_ns);
    uint32_t first = sample_periods_before(sample, filter->from_ns, period_ns);
    uint32_t end =
        filter->to_ns ? sample_periods_before(sample, filter->to_ns, period_ns) : sample->weight;
    if (filter->state == FILTER_RUNNING || first >= end)
        return false;
    *sample = sample_part(*sample, first, end - first, period_ns);
    return true;
}

/** A marker that lacks its start or its end reaches to that end of the recording. */
static bool overlaps_time(const struct filter *filter, const struct profile_marker *marker)
{
    bool is_before = filter->from_ns && marker->phase != MARKER_START &&
                     marker_end_ns(marker) < (int64_t)filter->from_ns;
    bool is_after =
        filter->to_ns && marker->phase != MARKER_END && marker->time_ns >= (int64_t)filter->to_ns;
    return !is_before && !is_after;
}

void filter_apply(const struct filter *filter, struct profile *profile)
{
    SCOPED_FREE bool *process_passes = passing_processes(filter, profile);
    SCOPED_FREE bool *thread_passes = passing_threads(filter, profile, process_passes);
    SCOPED_FREE bool *tag_passes = passing_tags(filter, profile);
    SCOPED_FREE bool *stack_passes = passing_stacks(filter, profile);
    vec_keep_if(&profile->samples, sample,
                thread_passes[sample->thread] && stack_passes[sample->stack] &&
                    tag_passes[sample->tag] &&
                    clip_sample(filter, sample, profile->meta.period_ns));
    vec_keep_if(&profile->losses, loss, time_passes(filter, loss->time_ns));
    vec_keep_if(&profile->markers, marker,
                thread_passes[marker->thread] && overlaps_time(filter, marker) &&
                    (marker->stack == PROFILE_NONE ? !filter->functions.count
                                                   : stack_passes[marker->stack]));
    vec_keep_if(&profile->readings, reading,
                process_passes[profile->counters.items[reading->counter].process] &&
                    time_passes(filter, reading->time_ns));
}
