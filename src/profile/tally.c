// Summing markers by name, readings by counter, and samples by tag.
#include "profile/tally.h"

#include "base/key_set.h"
#include "profile/markers.h"

struct interval {
    uint32_t tally;
    uint64_t duration_ns;
};

static int compare_intervals(const void *left, const void *right)
{
    const struct interval *a = left, *b = right;
    return a->tally != b->tally ? COMPARE(a->tally, b->tally)
                                : COMPARE(a->duration_ns, b->duration_ns);
}

static uint64_t percentile(const struct interval *sorted, size_t count, unsigned percent)
{
    return sorted[(count * percent + 99) / 100 - 1].duration_ns;
}

static void tally_durations(struct marker_tally *tally, const struct interval *sorted)
{
    for (size_t i = 0; i < tally->intervals; i++)
        tally->total_ns += MIN(sorted[i].duration_ns, UINT64_MAX - tally->total_ns);
    tally->min_ns = sorted[0].duration_ns;
    tally->p50_ns = percentile(sorted, tally->intervals, 50);
    tally->p90_ns = percentile(sorted, tally->intervals, 90);
    tally->p99_ns = percentile(sorted, tally->intervals, 99);
    tally->max_ns = percentile(sorted, tally->intervals, 100);
}

static int compare_markers(const void *left, const void *right)
{
    const struct marker_tally *a = left, *b = right;
    if (a->total_ns != b->total_ns)
        return COMPARE(b->total_ns, a->total_ns);
    return a->count != b->count ? COMPARE(b->count, a->count) : COMPARE(a->name, b->name);
}

static void tally_markers(struct tallies *tallies, const struct profile *profile)
{
    SCOPED_DEINIT(key_set) struct key_set names = { 0 };
    SCOPED_VEC VEC(struct interval) intervals = { 0 };
    VEC_FOR_EACH (marker, &profile->markers) {
        string_id name = marker_type(profile, marker)->name;
        uint32_t row = key_set_add(&names, name);
        vec_resize(&tallies->markers, names.keys.count);
        struct marker_tally *tally = &tallies->markers.items[row];
        tally->name = name;
        tally->count++;
        tally->unmatched += marker->phase == MARKER_START || marker->phase == MARKER_END;
        if (marker->phase == MARKER_INTERVAL) {
            tally->intervals++;
            vec_push(&intervals, (struct interval){ row, marker->duration_ns });
        }
    }

    vec_sort(&intervals, compare_intervals);
    for (size_t first = 0; first < intervals.count;) {
        struct marker_tally *tally = &tallies->markers.items[intervals.items[first].tally];
        tally_durations(tally, &intervals.items[first]);
        first += tally->intervals;
    }
    vec_sort(&tallies->markers, compare_markers);
}

static void tally_counters(struct tallies *tallies, const struct profile *profile)
{
    vec_resize(&tallies->counters, profile->counters.count);
    VEC_FOR_EACH (reading, &profile->readings) {
        struct counter_tally *tally = &tallies->counters.items[reading->counter];
        tally->counter = reading->counter;
        tally->min = tally->count ? MIN(tally->min, reading->value) : reading->value;
        tally->max = tally->count ? MAX(tally->max, reading->value) : reading->value;
        tally->last = reading->value;
        tally->count++;
    }
    vec_keep_if(&tallies->counters, tally, tally->count);
}

static int compare_tags(const void *left, const void *right)
{
    const struct tag_tally *a = left, *b = right;
    return a->weight != b->weight ? COMPARE(b->weight, a->weight) : COMPARE(a->tag, b->tag);
}

static void tally_tags(struct tallies *tallies, const struct profile *profile)
{
    vec_resize(&tallies->tags, profile->strings.count);
    bool has_tags = false;
    VEC_FOR_EACH (sample, &profile->samples) {
        tallies->tags.items[sample->tag].tag = sample->tag;
        tallies->tags.items[sample->tag].weight += sample->weight;
        has_tags |= sample->tag != 0;
    }
    vec_keep_if(&tallies->tags, tally, has_tags && tally->weight);
    vec_sort(&tallies->tags, compare_tags);
}

struct tallies tallies_of(const struct profile *profile)
{
    struct tallies tallies = { 0 };
    tally_markers(&tallies, profile);
    tally_counters(&tallies, profile);
    tally_tags(&tallies, profile);
    return tallies;
}

void tallies_deinit(struct tallies *tallies)
{
    vec_deinit(&tallies->markers);
    vec_deinit(&tallies->counters);
    vec_deinit(&tallies->tags);
}
