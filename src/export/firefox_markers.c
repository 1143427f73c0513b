// Writing the table of a thread's markers. The viewer numbers phases as enum marker_phase does.
#include "export/firefox_markers.h"

#include "profile/markers.h"

#define LOSS_NAME "Lost samples"

struct marker_row {
    const struct profile_marker *marker; // NULL for a loss
    uint64_t lost;
    int64_t start_ns, end_ns;
    uint32_t name;
    uint8_t phase, category;
};

static void write_value(struct json *json, const struct profile *profile, const char *key,
                        enum marker_format format, union profile_value value)
{
    if (format == MARKER_TEXT)
        json_string(json, key, profile_marker_text(profile, value.text));
    else if (marker_format_is_real(format))
        json_real(json, key, value.real);
    else
        json_int(json, key, value.integer);
}

static void write_cause(struct json *json, const struct firefox_tables *tables,
                        const struct firefox_track *track, const struct profile_marker *marker)
{
    json_begin_object(json, "cause");
    json_uint(json, "stack", tables->sample_stacks[marker->stack]);
    firefox_write_ns(json, "time", marker->stack_time_ns);
    if (!marker->stack_tid || marker->stack_tid == track->thread.tid)
        firefox_write_tid(json, track);
    else
        json_uint(json, "tid", marker->stack_tid);
    json_end_object(json);
}

static void write_payload(struct json *json, const struct firefox_schemas *schemas,
                          const struct firefox_track *track, const struct profile_marker *marker)
{
    const struct profile *profile = schemas->tables->profile;
    const struct firefox_schema *schema = &schemas->rows.items[schemas->kinds[marker->type].schema];
    json_string(json, "type", schema->name);
    if (marker->text)
        json_string(json, FIREFOX_TEXT_KEY, profile_marker_text(profile, marker->text));
    for (uint32_t i = 0; i < schema->type->field_count; i++)
        write_value(json, profile, schema->keys[i], schema->type->fields[i].format,
                    profile->marker_values.items[marker->first_value + i]);
    if (marker->stack != PROFILE_NONE)
        write_cause(json, schemas->tables, track, marker);
}

static void write_data(struct json *json, const struct firefox_schemas *schemas,
                       const struct firefox_track *track, const struct marker_row *row)
{
    json_begin_object(json, NULL);
    if (row->marker) {
        write_payload(json, schemas, track, row->marker);
    } else {
        json_string(json, "type", FIREFOX_LOSS_SCHEMA);
        json_uint(json, FIREFOX_LOSS_KEY, row->lost);
    }
    json_end_object(json);
}

static void write_time_if(struct json *json, bool is_known, int64_t time_ns)
{
    if (is_known)
        firefox_write_ns(json, NULL, time_ns);
    else
        json_null(json, NULL);
}

static struct marker_row row_of_marker(const struct firefox_schemas *schemas,
                                       const struct profile_marker *marker)
{
    const struct firefox_kind *kind = &schemas->kinds[marker->type];
    return (struct marker_row){
        .marker = marker,
        .start_ns = marker->time_ns,
        .end_ns = marker_end_ns(marker),
        .name = kind->name,
        .phase = marker->phase,
        .category = kind->category,
    };
}

static struct marker_row row_of_loss(struct firefox_tables *tables, const struct profile_loss *loss)
{
    return (struct marker_row){
        .lost = loss->weight,
        .start_ns = (int64_t)loss->time_ns,
        .name = firefox_string(tables, LOSS_NAME),
        .phase = MARKER_INSTANT,
        .category = CATEGORY_OTHER,
    };
}

void firefox_write_markers(const struct firefox_schemas *schemas, struct json *json,
                           const struct firefox_track *track, bool adds_losses)
{
    const struct profile *profile = schemas->tables->profile;
    SCOPED_VEC VEC(struct marker_row) table = { 0 };
    VEC_FOR_EACH (index, &track->markers)
        vec_push(&table, row_of_marker(schemas, &profile->markers.items[*index]));
    for (size_t i = 0; adds_losses && i < profile->losses.count; i++)
        vec_push(&table, row_of_loss(schemas->tables, &profile->losses.items[i]));

    const struct marker_row *rows = table.items;
    size_t count = table.count;
    json_bool(json, "showMarkersInTimeline", count > 0);
    firefox_begin_table(json, "markers", count);
    FIREFOX_COLUMN(json, "name", count, json_uint(json, NULL, rows[row].name));
    FIREFOX_COLUMN(json, "startTime", count,
                   write_time_if(json, rows[row].phase != MARKER_END, rows[row].start_ns));
    FIREFOX_COLUMN(
        json, "endTime", count,
        write_time_if(json, rows[row].phase == MARKER_INTERVAL || rows[row].phase == MARKER_END,
                      rows[row].end_ns));
    FIREFOX_COLUMN(json, "phase", count, json_uint(json, NULL, rows[row].phase));
    FIREFOX_COLUMN(json, "category", count, json_uint(json, NULL, rows[row].category));
    FIREFOX_COLUMN(json, "data", count, write_data(json, schemas, track, &rows[row]));
    json_end_object(json);
}
