// Names, chooses and weighs perf's events.
#include "import/perf_choice.h"

#include <inttypes.h>

#include "base/text.h"
#include "import/formats.h"
#include "import/perf_sample.h"

enum { MAX_LISTED_EVENTS = 8 };

/** The upper half of a hardware event's number says which kind of core counts it. */
static bool is_event(const struct perf_event_attr *attr, uint32_t type, uint32_t config)
{
    return attr->type == type && (uint32_t)attr->config == config;
}

static bool is_clock(const struct perf_event_attr *attr)
{
    return is_event(attr, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK) ||
           is_event(attr, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK);
}

static bool is_cycles(const struct perf_event_attr *attr)
{
    return is_event(attr, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES) ||
           is_event(attr, PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES);
}

/** Names come at the end of a file, so one that is cut off has none. The caller frees it. */
static char *name_of(const struct perf_source *source)
{
    const struct perf_event_attr *attr = &source->attr;
    if (*source->name)
        return alloc_string(source->name);
    if (is_clock(attr))
        return alloc_string(attr->config == PERF_COUNT_SW_CPU_CLOCK ? "cpu-clock" : "task-clock");
    return is_event(attr, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES)
               ? alloc_string("cycles")
               : alloc_format("event-%u-%" PRIx64, attr->type, (uint64_t)attr->config);
}

/** "cycles" also stands for "cycles:u" and "cycles/period=9/". */
static bool is_called(const struct perf_source *source, const char *wanted)
{
    SCOPED_FREE char *name = name_of(source);
    return text_starts_with(name, wanted) && strchr(":/", name[strlen(wanted)]);
}

/** On a processor with two kinds of core, perf opens a hardware event once for each. */
static bool is_same_event(const struct perf_source *a, const struct perf_source *b)
{
    return a == b || (a->attr.type == PERF_TYPE_HARDWARE && a->attr.config != b->attr.config &&
                      is_event(&b->attr, PERF_TYPE_HARDWARE, a->attr.config));
}

bool perf_choice_takes(const struct perf_choice *choice, const struct perf_file *file,
                       const struct perf_entry *entry)
{
    return perf_entry_header(entry).type == PERF_RECORD_SAMPLE &&
           is_same_event(choice->source, &file->sources.items[entry->source]);
}

/** The events with samples, other than @p chosen, which may be NULL. NULL if there are none. */
static char *list_events(const struct perf_file *file, const struct perf_source *chosen)
{
    char *list = NULL;
    size_t count = 0;
    VEC_FOR_EACH (source, &file->sources) {
        if (!source->sample_count || (chosen && is_same_event(chosen, source)) ||
            count++ > MAX_LISTED_EVENTS)
            continue;
        SCOPED_FREE char *name = count > MAX_LISTED_EVENTS ? alloc_string("...") : name_of(source);
        text_join(&list, ", ", "%s", name);
    }
    return list;
}

static const struct perf_source *pick(const struct perf_file *file, const char *wanted)
{
    const struct perf_source *best = NULL;
    int best_rank = 0;
    VEC_FOR_EACH (source, &file->sources) {
        int rank = wanted ? is_called(source, wanted) + !strcmp(source->name, wanted)
                          : 1 + (is_clock(&source->attr) || is_cycles(&source->attr));
        if (source->sample_count && rank > best_rank) {
            best = source;
            best_rank = rank;
        }
    }
    return best;
}

static struct cairn_error *check_supported(const struct perf_event_attr *attr)
{
    if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK &&
        attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK)
        return error_create("its stacks are from `--call-graph lbr`, which is not supported: "
                            "record with `--call-graph dwarf`");
    if (!(attr->sample_type & PERF_SAMPLE_TID) || !(attr->sample_type & PERF_SAMPLE_IP))
        return error_create("its samples have no thread id or no address");
    return NULL;
}

static void sum_periods(const struct perf_file *file, struct perf_choice *choice)
{
    VEC_FOR_EACH (entry, &file->entries) {
        struct perf_sample sample;
        if (perf_choice_takes(choice, file, entry) &&
            perf_sample_parse(entry, &file->sources.items[entry->source].attr, &sample)) {
            choice->sample_count++;
            choice->period_sum += MAX(sample.period, 1);
        }
    }
}

static void set_period(const struct perf_choice *choice, const struct import_options *options,
                       struct profile *profile)
{
    const struct perf_event_attr *attr = &choice->source->attr;
    uint64_t mean = choice->period_sum / choice->sample_count;
    if (is_clock(attr) && (!attr->freq || attr->sample_type & PERF_SAMPLE_PERIOD)) {
        profile->meta.period_ns = mean;
    } else if ((is_clock(attr) || is_cycles(attr)) && attr->freq && attr->sample_freq) {
        profile->meta.period_ns = MAX(NS_PER_S / attr->sample_freq, 1);
    } else {
        SCOPED_FREE char *name = name_of(choice->source);
        profile_add_note(profile, "A sample stands for %" PRIu64 " of the event %s, not for time.",
                         mean, name);
        profile->meta.event = profile_intern_string(profile, name);
        import_assume_period(profile, options);
    }
}

struct cairn_error *perf_choose(const struct perf_file *file, const struct import_options *options,
                                struct profile *profile, struct perf_choice *choice)
{
    *choice = (struct perf_choice){ .source = pick(file, options->event) };
    SCOPED_FREE char *others = list_events(file, choice->source);
    if (!choice->source && others)
        return error_create("it has no samples of '%s', only of %s", options->event, others);
    if (!choice->source)
        return error_create(file->is_cut_off ? "it is cut off before its first sample"
                                             : "it holds no samples: record for longer");
    struct cairn_error *err = check_supported(&choice->source->attr);
    if (err)
        return err;

    sum_periods(file, choice);
    if (!choice->sample_count)
        return error_create("it is damaged: none of its samples is whole");
    SCOPED_FREE char *name = name_of(choice->source);
    if (others)
        profile_add_note(profile,
                         "These are the samples of %s. `cairn import --event NAME` takes "
                         "another of the file's events: %s.",
                         name, others);
    set_period(choice, options, profile);
    return NULL;
}

void perf_choice_weigh(const struct perf_choice *choice, const uint64_t *periods,
                       struct profile *profile)
{
    // What is rounded off goes to the next sample of the same stack, whose sum is then right.
    size_t count = profile->samples.count;
    SCOPED_FREE size_t *order = profile_order_by_stack(profile);
    unsigned __int128 carry = choice->period_sum / 2;
    for (size_t i = 0; i < count; i++) {
        carry += (unsigned __int128)MAX(periods[order[i]], 1) * choice->sample_count;
        profile->samples.items[order[i]].weight = carry / choice->period_sum;
        carry %= choice->period_sum;
    }
    vec_keep_if(&profile->samples, sample, sample->weight);
}
