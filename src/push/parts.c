// A part is a run of the arranged samples, so one number says how much of a profile has been sent.
#include "push/parts.h"

#include "base/key_set.h"

static uint64_t series_of(const struct profile *profile, const struct profile_sample *sample)
{
    uint32_t process = profile->threads.items[sample->thread].process;
    return key_pair(profile_service(profile, process), profile->processes.items[process].container);
}

static int compare_samples(const void *left, const void *right, void *profile)
{
    const struct profile_sample *a = left, *b = right;
    const uint64_t keys[][2] = {
        { series_of(profile, a), series_of(profile, b) },
        { a->stack, b->stack },
        { a->thread, b->thread },
        { a->tag, b->tag },
        { a->is_waiting, b->is_waiting },
    };
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
        if (keys[i][0] != keys[i][1])
            return COMPARE(keys[i][0], keys[i][1]);
    return 0;
}

void parts_arrange(struct profile *profile)
{
    struct profile_sample *samples = profile->samples.items;
    if (!profile->samples.count)
        return;
    qsort_r(samples, profile->samples.count, sizeof(*samples), compare_samples, profile);
    struct profile_sample *last = samples;
    for (const struct profile_sample *next = samples + 1; next < samples + profile->samples.count;
         next++) {
        if (!compare_samples(last, next, profile) && next->weight <= UINT32_MAX - last->weight)
            last->weight += next->weight;
        else
            *++last = *next;
    }
    profile->samples.count = last + 1 - samples;
}

static size_t longest_run(const struct profile *profile, const struct protocol *protocol,
                          size_t first)
{
    const struct profile_sample *samples = profile->samples.items + first;
    size_t most = MIN(profile->samples.count - first, protocol->max_samples), count = 1;
    while (count < most && (protocol->mixes_services ||
                            series_of(profile, &samples[count]) == series_of(profile, samples)))
        count++;
    return count;
}

struct cairn_error *parts_encode(const struct profile *profile, const struct settings *settings,
                                 uint64_t max_bytes, size_t first, size_t *count,
                                 struct request *out)
{
    struct export_options options = { .is_compressed = settings->is_compressed,
                                      .labels = settings->resource.pairs.items,
                                      .label_count = settings->resource.pairs.count };
    struct profile part = profile_part_of(profile);
    part.samples.items = profile->samples.items + first;
    for (part.samples.count = longest_run(profile, settings->protocol, first);;
         part.samples.count /= 2) {
        request_deinit(out);
        *out = (struct request){ 0 };
        *count = part.samples.count;
        struct cairn_error *err = settings->protocol->encode(&part, options, out);
        if (err || out->unpacked_size <= max_bytes || part.samples.count == 1)
            return err;
    }
}
