// The Firefox Profiler's processed format. The viewer upgrades older versions and refuses newer
// ones, so this is the oldest that has shared tables and compact stacks.
#include "export/firefox_counters.h"
#include "export/firefox_markers.h"
#include "export/firefox_tracks.h"
#include "export/formats.h"
#include "profile/markers.h"
#include "profile/quality.h"

enum { PROCESSED_VERSION = 66, GECKO_VERSION = 34 };

struct exporter {
    struct json json;
    const struct profile *profile;
    struct firefox_tables tables;
    struct firefox_tracks tracks;
    struct firefox_schemas schemas;
};

/** Times are milliseconds. Whole microseconds are enough, and keep the file small. */
static void write_us(struct json *json, const char *key, uint64_t time_us)
{
    json_decimal(json, key, time_us, 3);
}

static void write_time(struct json *json, const char *key, uint64_t time_ns)
{
    write_us(json, key, time_ns / NS_PER_US);
}

static void write_end_time(struct json *json, const char *key, uint64_t end_ns)
{
    if (end_ns)
        write_time(json, key, end_ns);
    else
        json_null(json, key);
}

static void begin_section(struct json *json, const char *label)
{
    json_begin_object(json, NULL);
    json_string(json, "label", label);
    json_begin_array(json, "entries");
}

static void end_section(struct json *json)
{
    json_end_array(json);
    json_end_object(json);
}

/** An entry of a section: @p text, or @p count if that is NULL. */
static void write_entry(struct json *json, const char *label, const char *text, uint64_t count)
{
    json_begin_object(json, NULL);
    json_string(json, "label", label);
    json_string(json, "format", text ? "string" : "integer");
    if (text)
        json_string(json, "value", text);
    else
        json_uint(json, "value", count);
    json_end_object(json);
}

static void write_extra(struct json *json, const struct profile *profile,
                        const struct quality *quality)
{
    json_begin_array(json, "extra");
    begin_section(json, "Cairn");
    write_entry(json, "Engine", profile_string(profile, profile->meta.engine), 0);
    if (profile->meta.filter)
        write_entry(json, "Filtered by", profile_string(profile, profile->meta.filter), 0);
    write_entry(json, "Samples", NULL, quality->samples);
    write_entry(json, "Lost samples", NULL, quality->lost);
    VEC_FOR_EACH (note, &profile->notes)
        write_entry(json, "Note", profile_string(profile, *note), 0);
    end_section(json);

    begin_section(json, "Stacks");
    for (enum stack_status status = 0; status < STACK_STATUS_COUNT; status++)
        write_entry(json, stack_status_name(status), NULL, quality->stacks[status]);
    end_section(json);

    begin_section(json, "Frame trust");
    write_entry(json, "total", NULL, trust_total(&quality->trust));
    for (enum trust trust = 0; trust < TRUST_COUNT; trust++)
        write_entry(json, trust_name(trust), NULL, quality->trust.frames[trust]);
    end_section(json);
    json_end_array(json);
}

struct extent {
    int64_t first_us, last_us;
};

static void extent_add(struct extent *range, int64_t time_us)
{
    range->first_us = MIN(range->first_us, time_us);
    range->last_us = MAX(range->last_us, time_us);
}

/** Left to itself, the viewer shows the time of the samples only, and hides what lies outside. */
static void write_time_range(struct json *json, const struct profile *profile, uint64_t interval_ns)
{
    struct extent range = { INT64_MAX, 0 };
    VEC_FOR_EACH (sample, &profile->samples) {
        extent_add(&range, sample->time_ns / NS_PER_US);
        extent_add(&range, sample_last_ns(sample, profile->meta.period_ns) / NS_PER_US);
    }
    VEC_FOR_EACH (loss, &profile->losses)
        extent_add(&range, loss->time_ns / NS_PER_US);
    VEC_FOR_EACH (reading, &profile->readings)
        extent_add(&range, reading->time_ns / NS_PER_US);
    VEC_FOR_EACH (marker, &profile->markers) {
        extent_add(&range, marker->time_ns / (int64_t)NS_PER_US);
        extent_add(&range, marker_end_ns(marker) / (int64_t)NS_PER_US);
    }
    // A microsecond to spare, because the viewer's sums of time deltas are not exact.
    int64_t first_us = MIN(range.first_us, range.last_us);
    json_real(json, "profilingStartTime", first_us ? (first_us - 1) / 1e3 : 0);
    write_us(json, "profilingEndTime", range.last_us + interval_ns / NS_PER_US + 1);
}

static void write_meta(struct exporter *exporter, const struct quality *quality)
{
    struct json *json = &exporter->json;
    const struct profile *profile = exporter->profile;
    const struct profile_meta *meta = &profile->meta;
    json_begin_object(json, "meta");
    json_uint(json, "preprocessedProfileVersion", PROCESSED_VERSION);
    json_uint(json, "version", GECKO_VERSION);
    json_string(json, "product", meta->command ? profile_string(profile, meta->command) : "Cairn");
    json_string(json, "oscpu", profile_string(profile, meta->system));
    // The viewer divides by the interval, which a damaged recording may lack.
    uint64_t interval_ns = meta->period_ns ? meta->period_ns : NS_PER_MS;
    json_decimal(json, "interval", interval_ns, 6);
    write_time_range(json, profile, interval_ns);
    write_time(json, "startTime", meta->start_unix_ns);
    json_uint(json, "processType", 0);
    json_uint(json, "stackwalk", 1);
    // Otherwise the viewer would send build ids and addresses to Mozilla's symbol server.
    json_bool(json, "symbolicated", true);
    json_bool(json, "sourceCodeIsNotOnSearchfox", true);

    json_begin_object(json, "sampleUnits");
    json_string(json, "time", "ms");
    json_string(json, "eventDelay", "ms");
    json_string(json, "threadCPUDelta", "\u00b5s");
    json_end_object(json);

    firefox_write_schemas(&exporter->schemas, json);
    firefox_write_categories(&exporter->tables, json);
    write_extra(json, profile, quality);
    json_end_object(json);
}

static uint64_t running_us(const struct profile_sample *sample, uint64_t period_ns)
{
    return sample->is_waiting ? 0 : (sample->weight * period_ns + NS_PER_US / 2) / NS_PER_US;
}

static void write_samples(struct exporter *exporter, const struct firefox_track *track)
{
    struct json *json = &exporter->json;
    const struct profile_sample *samples = track->samples.items;
    const uint32_t *stacks[] = { exporter->tables.sample_stacks, exporter->tables.waiting_stacks };
    uint64_t period_ns = exporter->profile->meta.period_ns;
    size_t count = track->samples.count;

    firefox_begin_table(json, "samples", count);
    json_string(json, "weightType", "samples");
    FIREFOX_COLUMN(json, "stack", count,
                   json_uint(json, NULL, stacks[samples[row].is_waiting][samples[row].stack]));
    FIREFOX_COLUMN(json, "weight", count, json_uint(json, NULL, samples[row].weight));
    FIREFOX_COLUMN(json, "threadCPUDelta", count,
                   json_uint(json, NULL, running_us(&samples[row], period_ns)));

    json_begin_array(json, "timeDeltas");
    uint64_t last_us = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t time_us = samples[i].time_ns / NS_PER_US;
        write_us(json, NULL, time_us - last_us);
        last_us = time_us;
    }
    json_end_array(json);
    json_end_object(json);
}

static void write_identity(struct exporter *exporter, const struct firefox_track *track)
{
    struct json *json = &exporter->json;
    const struct profile_process *process = &track->process;
    const struct profile_thread *thread = &track->thread;
    json_string(json, "processName", profile_string(exporter->profile, process->name));
    json_string(json, "processType", "default");
    firefox_write_pid(json, track);
    write_time(json, "processStartupTime", process->start_ns);
    write_end_time(json, "processShutdownTime", process->end_ns);

    json_string(json, "name", profile_string(exporter->profile, thread->name));
    firefox_write_tid(json, track);
    json_bool(json, "isMainThread", thread->tid == process->pid);
    write_time(json, "registerTime", thread->start_ns);
    write_end_time(json, "unregisterTime", thread->end_ns);
    json_begin_array(json, "pausedRanges");
    json_end_array(json);
}

/** Losses belong to no thread, so the first one carries them. */
static void write_threads(struct exporter *exporter)
{
    json_begin_array(&exporter->json, "threads");
    VEC_FOR_EACH (track, &exporter->tracks.rows) {
        json_begin_object(&exporter->json, NULL);
        write_identity(exporter, track);
        write_samples(exporter, track);
        firefox_write_markers(&exporter->schemas, &exporter->json, track,
                              track == exporter->tracks.rows.items);
        json_end_object(&exporter->json);
    }
    json_end_array(&exporter->json);
}

void firefox_write(FILE *out, const struct profile *profile, const struct export_options *options)
{
    SCOPED_DEINIT(stack_weights) struct stack_weights weights = stack_weights_of(profile);
    SCOPED_DEINIT(quality) struct quality quality = quality_of(profile, &weights);
    struct exporter exporter = {
        .json = { .out = out },
        .profile = profile,
        .tables = firefox_tables_of(profile),
        .tracks = firefox_tracks_of(profile),
    };
    exporter.schemas = firefox_schemas_of(&exporter.tables);

    json_begin_object(&exporter.json, NULL);
    write_meta(&exporter, &quality);
    write_threads(&exporter);
    firefox_write_counters(profile, &exporter.tracks, &exporter.json);
    firefox_tables_write(&exporter.tables, &exporter.json, options->sources);
    json_end_object(&exporter.json);
    firefox_schemas_deinit(&exporter.schemas);
    firefox_tracks_deinit(&exporter.tracks);
    firefox_tables_deinit(&exporter.tables);
}
