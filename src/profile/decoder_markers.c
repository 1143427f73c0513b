// Decoding the interned markers and counters that the recorder writes.
#include "profile/decoder_markers.h"

#include "profile/decoder_rows.h"

void decode_marker_type(struct decoder *decoder, struct cursor *fields)
{
    uint32_t id = get_id(decoder, fields, RECORD_MARKER_TYPE);
    struct profile_marker_type type = { .name = rows_string(decoder, get_u32(fields), LOST_NAME) };
    type.category = rows_string(decoder, get_u32(fields), "");
    type.schema = rows_string(decoder, get_u32(fields), LOST_NAME);
    type.field_count = at_most(fields, cursor_uleb(fields), MARKER_MAX_FIELDS);
    for (uint32_t i = 0; i < type.field_count; i++) {
        type.fields[i].format = at_most(fields, cursor_uleb(fields), MARKER_FORMAT_COUNT - 1);
        type.fields[i].key = rows_string(decoder, get_u32(fields), LOST_NAME);
        type.fields[i].label = rows_string(decoder, get_u32(fields), "");
    }
    if (!fields->failed)
        id_map_add(&decoder->marker_types, id, profile_intern_marker_type(decoder->profile, &type));
}

/** The placeholder has no fields, so the values at the end of such a marker are passed over. */
static uint32_t marker_type_for(struct decoder *decoder, uint32_t id)
{
    uint32_t index = rows_follow(decoder, &decoder->marker_types, id);
    if (index != PROFILE_NONE)
        return index;
    struct profile_marker_type type = { .name =
                                            profile_intern_string(decoder->profile, LOST_NAME) };
    return profile_intern_marker_type(decoder->profile, &type);
}

void decode_marker(struct decoder *decoder, struct cursor *fields)
{
    struct profile *profile = decoder->profile;
    struct profile_marker marker = { .first_value = profile->marker_values.count };
    marker.time_ns = (int64_t)get_delta(fields, &decoder->bases.marker_time_ns);
    marker.thread = rows_thread(decoder, get_u32(fields));
    marker.type = marker_type_for(decoder, get_u32(fields));
    get_phase(fields, &marker);
    marker.text = profile_add_marker_text(profile, decode_text(fields));
    marker.stack = get_optional(fields);
    if (marker.stack != PROFILE_NONE) {
        marker.stack = rows_stack(decoder, marker.stack);
        marker.stack_tid = get_u32(fields);
        marker.stack_time_ns = (int64_t)((uint64_t)marker.time_ns + cursor_sleb(fields));
    }
    const struct profile_marker_type *type = &profile->marker_types.items[marker.type];
    for (uint32_t i = 0; i < type->field_count && !fields->failed; i++)
        vec_push(&profile->marker_values, get_value(profile, fields, type->fields[i].format));
    if (!fields->failed)
        vec_push(&profile->markers, marker);
}

void decode_counter(struct decoder *decoder, struct cursor *fields)
{
    uint32_t id = get_id(decoder, fields, RECORD_COUNTER);
    struct profile_counter counter = { .process = rows_process(decoder, get_u32(fields)) };
    counter.name = rows_follow(decoder, &decoder->strings, get_u32(fields));
    counter.category = rows_string(decoder, get_u32(fields), "");
    counter.unit = rows_string(decoder, get_u32(fields), "");
    if (!fields->failed && counter.name != PROFILE_NONE)
        id_map_add(&decoder->counters, id, profile_intern_counter(decoder->profile, &counter));
}

/** The readings of a lost counter are left out: under one placeholder, counters would mix. */
void decode_reading(struct decoder *decoder, struct cursor *fields)
{
    struct profile_reading reading = { .time_ns =
                                           get_delta(fields, &decoder->bases.reading_time_ns) };
    reading.counter = rows_follow(decoder, &decoder->counters, get_u32(fields));
    reading.value = cursor_sleb(fields);
    if (!fields->failed && reading.counter != PROFILE_NONE)
        vec_push(&decoder->profile->readings, reading);
}
