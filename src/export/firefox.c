// The Firefox Profiler's processed format. The viewer upgrades older versions and refuses newer
// ones, so this is the oldest that has shared tables and compact stacks.
#include "export/firefox_tables.h"
#include "export/formats.h"
#include "profile/quality.h"

#define LOSS_MARKER "Lost samples"
#define LOSS_SCHEMA "cairn-loss"

enum { PROCESSED_VERSION = 66, GECKO_VERSION = 34, PHASE_INSTANT = 0 };

/** The samples of one thread, in time order. */
struct track {
    VEC(uint32_t) samples;
};

struct exporter {
    struct json json;
    const struct profile *profile;
    struct firefox_tables tables;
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

static void write_strings(struct json *json, const char *key, const char *const *texts,
                          size_t count)
{
    FIREFOX_COLUMN(json, key, count, json_string(json, NULL, texts[row]));
}

static void write_categories(struct json *json)
{
    static const struct {
        const char *name, *color;
    } categories[CATEGORY_COUNT] = {
        [CATEGORY_OTHER] = { "Other", "grey" },
        [CATEGORY_NATIVE] = { "Native", "blue" },
        [CATEGORY_KERNEL] = { "Kernel", "orange" },
        [CATEGORY_SCRIPT] = { "Script", "yellow" },
    };
    static const char *const trusts[TRUST_COUNT] = {
        [TRUST_NONE] = "Other",       [TRUST_CTX] = "context", [TRUST_CFI] = "CFI",
        [TRUST_FP] = "frame pointer", [TRUST_SCAN] = "scan",
    };

    json_begin_array(json, "categories");
    for (size_t i = 0; i < CATEGORY_COUNT; i++) {
        json_begin_object(json, NULL);
        json_string(json, "name", categories[i].name);
        json_string(json, "color", categories[i].color);
        write_strings(json, "subcategories", trusts, TRUST_COUNT);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_marker_schemas(struct json *json)
{
    static const char *const places[] = { "marker-chart", "marker-table", "timeline-overview" };
    json_begin_array(json, "markerSchema");
    json_begin_object(json, NULL);
    json_string(json, "name", LOSS_SCHEMA);
    json_string(json, "tableLabel", "{marker.data.count} samples could not be kept");
    write_strings(json, "display", places, ARRAY_SIZE(places));
    json_begin_array(json, "fields");
    json_begin_object(json, NULL);
    json_string(json, "key", "count");
    json_string(json, "label", "Samples");
    json_string(json, "format", "integer");
    json_end_object(json);
    json_end_array(json);
    json_end_object(json);
    json_end_array(json);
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

/** Left to itself, the viewer shows the time of the samples only, and hides losses outside it. */
static void write_time_range(struct json *json, const struct profile *profile, uint64_t interval_ns)
{
    uint64_t first_ns = UINT64_MAX, last_ns = 0;
    VEC_FOR_EACH (sample, &profile->samples) {
        first_ns = MIN(first_ns, sample->time_ns);
        last_ns = MAX(last_ns, sample->time_ns);
    }
    VEC_FOR_EACH (loss, &profile->losses) {
        first_ns = MIN(first_ns, loss->time_ns);
        last_ns = MAX(last_ns, loss->time_ns);
    }
    // A microsecond to spare, because the viewer's sums of time deltas are not exact.
    first_ns = MIN(first_ns, last_ns);
    write_time(json, "profilingStartTime", first_ns - MIN(first_ns, NS_PER_US));
    write_time(json, "profilingEndTime", last_ns + interval_ns + NS_PER_US);
}

static void write_meta(struct json *json, const struct profile *profile,
                       const struct quality *quality)
{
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

    write_categories(json);
    write_marker_schemas(json);
    write_extra(json, profile, quality);
    json_end_object(json);
}

static int compare_times(const void *left, const void *right, void *samples)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    const struct profile_sample *rows = samples;
    return rows[a].time_ns != rows[b].time_ns ? COMPARE(rows[a].time_ns, rows[b].time_ns)
                                              : COMPARE(a, b);
}

static void sort_track(const struct profile *profile, struct track *track)
{
    uint32_t *order = track->samples.items;
    for (size_t i = 1; i < track->samples.count; i++) {
        if (compare_times(&order[i - 1], &order[i], profile->samples.items) > 0) {
            qsort_r(order, track->samples.count, sizeof(*order), compare_times,
                    profile->samples.items);
            return;
        }
    }
}

static void write_samples(struct exporter *exporter, const struct track *track)
{
    struct json *json = &exporter->json;
    const struct profile_sample *samples = exporter->profile->samples.items;
    const uint32_t *order = track->samples.items, *stacks = exporter->tables.sample_stacks;
    uint64_t period_ns = exporter->profile->meta.period_ns;
    size_t count = track->samples.count;

    firefox_begin_table(json, "samples", count);
    json_string(json, "weightType", "samples");
    FIREFOX_COLUMN(json, "stack", count, json_uint(json, NULL, stacks[samples[order[row]].stack]));
    FIREFOX_COLUMN(json, "weight", count, json_uint(json, NULL, samples[order[row]].weight));
    FIREFOX_COLUMN(json, "threadCPUDelta", count,
                   json_uint(json, NULL,
                             (samples[order[row]].weight * period_ns + NS_PER_US / 2) / NS_PER_US));

    json_begin_array(json, "timeDeltas");
    uint64_t last_us = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t time_us = samples[order[i]].time_ns / NS_PER_US;
        write_us(json, NULL, time_us - last_us);
        last_us = time_us;
    }
    json_end_array(json);
    json_end_object(json);
}

static void write_loss_data(struct json *json, const struct profile_loss *loss)
{
    json_begin_object(json, NULL);
    json_string(json, "type", LOSS_SCHEMA);
    json_uint(json, "count", loss->weight);
    json_end_object(json);
}

static void write_markers(struct exporter *exporter, bool has_losses)
{
    struct json *json = &exporter->json;
    const struct profile_loss *losses = exporter->profile->losses.items;
    size_t count = has_losses ? exporter->profile->losses.count : 0;
    uint32_t name = count ? firefox_string(&exporter->tables, LOSS_MARKER) : 0;

    json_bool(json, "showMarkersInTimeline", count > 0);
    firefox_begin_table(json, "markers", count);
    FIREFOX_COLUMN(json, "name", count, json_uint(json, NULL, name));
    FIREFOX_COLUMN(json, "startTime", count, write_time(json, NULL, losses[row].time_ns));
    FIREFOX_COLUMN(json, "endTime", count, json_null(json, NULL));
    FIREFOX_COLUMN(json, "phase", count, json_uint(json, NULL, PHASE_INSTANT));
    FIREFOX_COLUMN(json, "category", count, json_uint(json, NULL, CATEGORY_OTHER));
    FIREFOX_COLUMN(json, "data", count, write_loss_data(json, &losses[row]));
    json_end_object(json);
}

/** The viewer tells tasks apart by id alone, so after an exec or a reuse, 12 becomes "12.1". */
static void write_task_id(struct json *json, const char *key, uint32_t id, uint32_t repeat)
{
    SCOPED_FREE char *text = repeat ? alloc_format("%u.%u", id, repeat) : alloc_format("%u", id);
    json_string(json, key, text);
}

/** How often an id has come up before. */
struct repeats {
    struct key_set ids;
    VEC(uint32_t) counts;
};

static uint32_t repeats_add(struct repeats *repeats, uint32_t id)
{
    uint32_t row = key_set_add(&repeats->ids, id);
    vec_resize(&repeats->counts, repeats->ids.keys.count);
    return repeats->counts.items[row]++;
}

static void repeats_deinit(struct repeats *repeats)
{
    key_set_deinit(&repeats->ids);
    vec_deinit(&repeats->counts);
}

static void write_identity(struct exporter *exporter, const struct profile_process *process,
                           uint32_t pid_repeat, const struct profile_thread *thread,
                           uint32_t tid_repeat)
{
    struct json *json = &exporter->json;
    json_string(json, "processName", profile_string(exporter->profile, process->name));
    json_string(json, "processType", "default");
    write_task_id(json, "pid", process->pid, pid_repeat);
    write_time(json, "processStartupTime", process->start_ns);
    write_end_time(json, "processShutdownTime", process->end_ns);

    json_string(json, "name", profile_string(exporter->profile, thread->name));
    if (tid_repeat)
        write_task_id(json, "tid", thread->tid, tid_repeat);
    else
        json_uint(json, "tid", thread->tid);
    json_bool(json, "isMainThread", thread->tid == process->pid);
    write_time(json, "registerTime", thread->start_ns);
    write_end_time(json, "unregisterTime", thread->end_ns);
    json_begin_array(json, "pausedRanges");
    json_end_array(json);
}

/** Losses belong to no thread, so the first one carries them. */
static void write_threads(struct exporter *exporter)
{
    const struct profile *profile = exporter->profile;
    SCOPED_FREE struct track *tracks = alloc_zeroed(profile->threads.count, sizeof(*tracks));
    for (size_t i = 0; i < profile->samples.count; i++)
        vec_push(&tracks[profile->samples.items[i].thread].samples, i);

    SCOPED_DEINIT(repeats) struct repeats pids = { 0 };
    SCOPED_DEINIT(repeats) struct repeats tids = { 0 };
    SCOPED_FREE uint32_t *pid_uses = alloc_zeroed(profile->processes.count, sizeof(uint32_t));

    json_begin_array(&exporter->json, "threads");
    for (size_t i = 0; i < profile->threads.count; i++) {
        if (!tracks[i].samples.count)
            continue;
        const struct profile_thread *thread = &profile->threads.items[i];
        const struct profile_process *process = &profile->processes.items[thread->process];
        if (!pid_uses[thread->process])
            pid_uses[thread->process] = repeats_add(&pids, process->pid) + 1;
        bool is_first = !tids.counts.count;

        json_begin_object(&exporter->json, NULL);
        write_identity(exporter, process, pid_uses[thread->process] - 1, thread,
                       repeats_add(&tids, thread->tid));
        sort_track(profile, &tracks[i]);
        write_samples(exporter, &tracks[i]);
        write_markers(exporter, is_first);
        json_end_object(&exporter->json);
        vec_deinit(&tracks[i].samples);
    }

    // The viewer refuses a profile that has no thread.
    if (!profile->samples.count) {
        json_begin_object(&exporter->json, NULL);
        write_identity(exporter, &(struct profile_process){ .name = profile->meta.command }, 0,
                       &(struct profile_thread){ .name = profile->meta.command }, 0);
        write_samples(exporter, &(struct track){ 0 });
        write_markers(exporter, true);
        json_end_object(&exporter->json);
    }
    json_end_array(&exporter->json);
}

void firefox_write(FILE *out, const struct profile *profile, const struct export_options *options)
{
    (void)options;
    SCOPED_DEINIT(stack_weights) struct stack_weights weights = stack_weights_of(profile);
    SCOPED_DEINIT(quality) struct quality quality = quality_of(profile, &weights);
    struct exporter exporter = {
        .json = { .out = out },
        .profile = profile,
        .tables = firefox_tables_of(profile, &weights),
    };

    json_begin_object(&exporter.json, NULL);
    write_meta(&exporter.json, profile, &quality);
    write_threads(&exporter);
    firefox_tables_write(&exporter.tables, &exporter.json);
    json_end_object(&exporter.json);
    firefox_tables_deinit(&exporter.tables);
}
