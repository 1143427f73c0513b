// Writing counters. The viewer wants changes, and sums them up again.
#include "export/firefox_counters.h"

#include "base/crc32.h"
#include "export/firefox_tables.h"

enum { SORT_WEIGHT = 50 }; // below the graphs that the viewer knows by name

struct series {
    VEC(struct profile_reading) readings;
};

static void write_series(struct json *json, const struct series *series)
{
    const struct profile_reading *rows = series->readings.items;
    size_t count = series->readings.count;
    firefox_begin_table(json, "samples", count);
    FIREFOX_COLUMN(json, "time", count, json_decimal(json, NULL, rows[row].time_ns, 6));
    FIREFOX_COLUMN(
        json, "count", count,
        json_real(json, NULL, row ? (double)rows[row].value - (double)rows[row - 1].value : 0));
    json_end_object(json);
}

static void write_display(struct json *json, const char *name, const char *unit)
{
    static const char *const colors[] = { "blue", "green", "orange", "purple", "red" };
    bool is_bytes = !strcmp(unit, "bytes");
    SCOPED_FREE char *label =
        *unit && !is_bytes ? alloc_format("%s (%s)", name, unit) : alloc_string(name);

    json_begin_object(json, "display");
    json_string(json, "graphType", "line-accumulated");
    json_string(json, "unit", unit);
    json_string(json, "color", colors[crc32_of(name, strlen(name)) % ARRAY_SIZE(colors)]);
    json_null(json, "markerSchemaLocation");
    json_uint(json, "sortWeight", SORT_WEIGHT);
    json_string(json, "label", name);
    json_begin_array(json, "tooltipRows");
    json_begin_object(json, NULL);
    json_string(json, "type", "value");
    json_string(json, "source", "accumulated");
    json_begin_object(json, "format");
    json_string(json, "unit", is_bytes ? "bytes" : "number");
    json_end_object(json);
    json_string(json, "label", label);
    json_end_object(json);
    json_end_array(json);
    json_end_object(json);
}

static void write_counter(struct json *json, const struct profile *profile,
                          const struct firefox_tracks *tracks,
                          const struct profile_counter *counter, const struct series *series)
{
    const char *name = profile_string(profile, counter->name);
    uint32_t track = tracks->main_tracks[counter->process];
    json_begin_object(json, NULL);
    json_string(json, "name", name);
    json_string(json, "category",
                counter->category ? profile_string(profile, counter->category) : "Other");
    json_string(json, "description", name);
    firefox_write_pid(json, &tracks->rows.items[track]);
    json_uint(json, "mainThreadIndex", track);
    write_series(json, series);
    write_display(json, name, profile_string(profile, counter->unit));
    json_end_object(json);
}

void firefox_write_counters(const struct profile *profile, const struct firefox_tracks *tracks,
                            struct json *json)
{
    SCOPED_FREE struct series *all = alloc_zeroed(profile->counters.count, sizeof(*all));
    VEC_FOR_EACH (reading, &profile->readings) {
        struct series *series = &all[reading->counter];
        // The viewer ignores the first change, so the first value has to be the second.
        if (!series->readings.count)
            vec_push(&series->readings, (struct profile_reading){ .time_ns = reading->time_ns });
        vec_push(&series->readings, *reading);
    }

    json_begin_array(json, "counters");
    for (size_t i = 0; i < profile->counters.count; i++) {
        const struct profile_counter *counter = &profile->counters.items[i];
        if (all[i].readings.count && tracks->main_tracks[counter->process] != INDEX_NONE)
            write_counter(json, profile, tracks, counter, &all[i]);
        vec_deinit(&all[i].readings);
    }
    json_end_array(json);
}
