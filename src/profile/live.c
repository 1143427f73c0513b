// Decoding the records that stand on their own, and interning the stacks inside them.
#include "profile/live.h"

#include "profile/fields.h"
#include "runtime/labels/stack.h"

_Static_assert((int)LABEL_SCRIPT == FUNCTION_SCRIPT &&
                   (int)LABEL_SCRIPT_RELEVANT == FUNCTION_SCRIPT_RELEVANT,
               "flags are copied as they are");

enum { CACHE_MAX_BYTES = 32 * MIB };

struct live_cached_stack {
    uint32_t offset, size; // in the cache's bytes
    uint32_t stack;
};

void live_stack_cache_deinit(struct live_stack_cache *cache)
{
    index_deinit(&cache->index);
    vec_deinit(&cache->rows);
    vec_deinit(&cache->bytes);
}

static uint32_t module_row(struct live_context *live, const struct trace_module *traced)
{
    if (live->module_row)
        return live->module_row(live->context, traced);
    struct profile_module module = {
        .kind = MODULE_ELF,
        .path = profile_intern_string(live->profile, traced->path),
        .build_id = traced->build_id,
        .base_addr = traced->base_addr,
        .file_size = traced->file_size,
        .mtime_ns = traced->mtime_ns,
    };
    return profile_intern_module(live->profile, &module);
}

static uint32_t anonymous_module(struct profile *profile)
{
    struct profile_module module = {
        .kind = MODULE_ANONYMOUS,
        .path = profile_intern_string(profile, "[anonymous]"),
    };
    return profile_intern_module(profile, &module);
}

static uint32_t label_location(struct profile *profile, const struct trace_label *label)
{
    struct profile_function function = { .module = PROFILE_NONE };
    function.name = profile_intern_string(profile, label->name);
    function.file = profile_intern_string(profile, label->file);
    function.category = profile_intern_string(profile, label->category);
    function.flags = label->flags & (LABEL_SCRIPT | LABEL_SCRIPT_RELEVANT);
    return profile_intern_source_location(profile, &function, label->line);
}

bool live_intern_stack(struct live_context *live, struct cursor body, uint32_t *out)
{
    struct profile *profile = live->profile;
    struct trace_reader reader = trace_read_body(body);
    uint32_t modules[TRACE_MAX_MODULES];
    SCOPED_VEC VEC(struct profile_stack) frames = { 0 };
    for (struct trace_item item; trace_read_item(&reader, &item);) {
        if (item.type == TRACE_MODULE) {
            modules[reader.module_count - 1] = module_row(live, &item.module);
            continue;
        }
        struct profile_stack frame = { .end = known_end(reader.end) };
        if (item.type == TRACE_NATIVE) {
            struct trace_native native = item.native;
            uint32_t module =
                native.module ? modules[native.module - 1] : anonymous_module(profile);
            frame.location =
                profile_intern_location(profile, module, native.address - native.is_return);
            frame.trust = native.trust;
        } else {
            frame.location = label_location(profile, &item.label);
        }
        vec_push(&frames, frame);
    }
    if (reader.records.failed)
        return false;

    uint32_t node = PROFILE_NONE;
    for (size_t i = frames.count; i-- > 0;) {
        frames.items[i].parent = node;
        node = profile_intern_stack(profile, frames.items[i]);
    }
    *out = node;
    return true;
}

static bool intern_through_cache(struct live_context *live, struct cursor body, uint32_t *out)
{
    struct live_stack_cache *cache = live->cache;
    size_t size = cursor_left(&body);
    uint64_t hash = hash_bytes(0, body.at, size);
    struct index_probe probe = index_probe(&cache->index, hash);
    for (uint32_t id; (id = index_next(&probe)) != INDEX_NONE;) {
        const struct live_cached_stack *row = &cache->rows.items[id];
        if (row->size == size && !memcmp(cache->bytes.items + row->offset, body.at, size)) {
            *out = row->stack;
            return true;
        }
    }
    if (!live_intern_stack(live, body, out))
        return false;

    if (cache->bytes.count + size > CACHE_MAX_BYTES)
        live_stack_cache_deinit(cache);
    struct live_cached_stack row = { cache->bytes.count, size, *out };
    vec_append(&cache->bytes, body.at, size);
    index_add(&cache->index, hash, cache->rows.count);
    vec_push(&cache->rows, row);
    return true;
}

static uint32_t intern_stack_field(struct live_context *live, struct cursor *fields,
                                   struct cursor body)
{
    uint32_t stack = PROFILE_NONE;
    if (cursor_left(&body) &&
        !(live->cache ? intern_through_cache : live_intern_stack)(live, body, &stack))
        cursor_fail(fields);
    return stack;
}

/** The stack of a sample that has no frames, which must not pose as a whole one. */
static uint32_t frameless_stack(struct profile *profile, struct cursor body)
{
    enum walk_end end = cursor_left(&body) ? trace_read_body(body).end : WALK_BUFFER_FULL;
    struct profile_function function = { profile_intern_string(profile, "(unknown)"),
                                         .module = PROFILE_NONE };
    struct profile_stack node = {
        .parent = PROFILE_NONE,
        .location = profile_intern_source_location(profile, &function, 0),
        .end = end == WALK_COMPLETE ? WALK_NO_CALLER : known_end(end),
    };
    return profile_intern_stack(profile, node);
}

static int64_t get_time(const struct live_context *live, struct cursor *fields)
{
    return (int64_t)(cursor_uleb(fields) - live->start_ns);
}

/** For what cannot lie before the start. */
static uint64_t get_recorded_time(const struct live_context *live, struct cursor *fields)
{
    int64_t time_ns = get_time(live, fields);
    return MAX(time_ns, 0);
}

static string_id get_string(struct live_context *live, struct cursor *fields)
{
    const char *text = decode_text(fields);
    return *text ? profile_intern_string(live->profile, text) : 0;
}

static void add_sample(struct live_context *live, struct cursor *fields)
{
    struct profile_sample sample = { .time_ns = get_recorded_time(live, fields) };
    uint32_t tid = get_u32(fields);
    sample.weight = get_u32(fields);
    sample.tag = get_string(live, fields);
    struct cursor body = decode_bytes(fields);
    sample.stack = intern_stack_field(live, fields, body);
    if (fields->failed || !sample.weight)
        return;
    if (sample.stack == PROFILE_NONE)
        sample.stack = frameless_stack(live->profile, body);
    sample.thread = live->thread_row(live->context, tid);
    vec_push(&live->profile->samples, sample);
}

static void add_marker(struct live_context *live, struct cursor *fields)
{
    struct profile *profile = live->profile;
    struct profile_marker marker = { .first_value = profile->marker_values.count };
    marker.time_ns = get_time(live, fields);
    uint32_t tid = get_u32(fields);
    get_phase(fields, &marker);

    struct profile_marker_type type = { .name = get_string(live, fields) };
    type.category = get_string(live, fields);
    marker.text = profile_add_marker_text(profile, decode_text(fields));
    type.schema = get_string(live, fields);
    type.field_count = at_most(fields, cursor_uleb(fields), MARKER_MAX_FIELDS);
    for (uint32_t i = 0; i < type.field_count && !fields->failed; i++) {
        type.fields[i].format = at_most(fields, cursor_uleb(fields), MARKER_FORMAT_COUNT - 1);
        type.fields[i].key = get_string(live, fields);
        type.fields[i].label = get_string(live, fields);
        vec_push(&profile->marker_values, get_value(profile, fields, type.fields[i].format));
    }

    marker.stack_tid = get_u32(fields);
    marker.stack_time_ns = get_time(live, fields);
    marker.stack = intern_stack_field(live, fields, decode_bytes(fields));
    if (fields->failed)
        return;
    marker.type = profile_intern_marker_type(profile, &type);
    marker.thread = live->thread_row(live->context, tid);
    vec_push(&profile->markers, marker);
}

static void add_reading(struct live_context *live, struct cursor *fields)
{
    struct profile_reading reading = { .time_ns = get_recorded_time(live, fields) };
    uint32_t tid = get_u32(fields);
    struct profile_counter counter = { live->process, .name = get_string(live, fields) };
    counter.category = get_string(live, fields);
    counter.unit = get_string(live, fields);
    reading.value = cursor_sleb(fields);
    if (fields->failed)
        return;
    // A counter belongs to its process, which outputs can show only if it has a thread.
    live->thread_row(live->context, tid);
    reading.counter = profile_intern_counter(live->profile, &counter);
    vec_push(&live->profile->readings, reading);
}

bool live_add_record(struct live_context *live, uint64_t type, struct cursor payload)
{
    if (type == RECORD_LIVE_SAMPLE)
        add_sample(live, &payload);
    else if (type == RECORD_LIVE_MARKER)
        add_marker(live, &payload);
    else if (type == RECORD_LIVE_COUNTER)
        add_reading(live, &payload);
    else
        return false;
    return !payload.failed;
}
