// Decoding records. Each function reads all the fields, checks the cursor, and only then changes
// the profile.
#include "profile/decoder.h"

#include "profile/decoder_markers.h"
#include "profile/decoder_rows.h"
#include "profile/markers.h"

// Real programs inline a few calls at a location. This bounds the call trees of a hostile file.
enum { MAX_MEAN_CALLS = 32, FREE_CALLS = 1 << 24 };

static void decode_end(struct decoder *decoder, struct cursor *fields)
{
    (void)fields;
    decoder->saw_end = true;
}

static void decode_meta(struct decoder *decoder, struct cursor *fields)
{
    struct profile_meta meta = { 0 };
    meta.engine = rows_string(decoder, get_u32(fields), LOST_NAME);
    meta.command = rows_string(decoder, get_u32(fields), LOST_NAME);
    meta.arch = rows_string(decoder, get_u32(fields), "");
    meta.system = rows_string(decoder, get_u32(fields), "");
    meta.boot_id = rows_string(decoder, get_u32(fields), LOST_NAME);
    uint64_t mode = cursor_uleb(fields);
    meta.period_ns = cursor_uleb(fields);
    meta.start_unix_ns = cursor_uleb(fields);
    meta.duration_ns = cursor_uleb(fields);
    if (cursor_left(fields))
        meta.host = rows_string(decoder, get_u32(fields), "");
    if (cursor_left(fields))
        meta.service = rows_string(decoder, get_u32(fields), "");
    if (cursor_left(fields))
        meta.event = rows_string(decoder, get_u32(fields), LOST_NAME);
    if (fields->failed)
        return;
    if (mode < PROFILE_MODE_COUNT)
        meta.mode = mode;
    else
        decoder->saw_unknown_mode = true;
    decoder->profile->meta = meta;
}

static void decode_string(struct decoder *decoder, struct cursor *fields)
{
    uint32_t id = get_id(decoder, fields, RECORD_STRING);
    struct cursor text = decode_bytes(fields);
    size_t size = at_most(fields, cursor_left(&text), FORMAT_MAX_STRING_SIZE);
    if (!fields->failed)
        id_map_add(&decoder->strings, id, profile_intern_bytes(decoder->profile, text.at, size));
}

static void decode_module(struct decoder *decoder, struct cursor *fields)
{
    uint32_t id = get_id(decoder, fields, RECORD_MODULE);
    uint64_t kind = cursor_uleb(fields);
    struct profile_module module = { .kind = kind < MODULE_KIND_COUNT ? kind : MODULE_MISSING };
    module.path = rows_string(decoder, get_u32(fields), LOST_NAME);
    struct cursor build_id = decode_bytes(fields);
    module.base_addr = cursor_uleb(fields);
    module.file_size = cursor_uleb(fields);
    module.mtime_ns = cursor_uleb(fields);
    if (fields->failed)
        return;
    module.build_id = build_id_from_bytes(build_id.at, cursor_left(&build_id));
    id_map_add(&decoder->modules, id, profile_intern_module(decoder->profile, &module));
}

static void decode_function(struct decoder *decoder, struct cursor *fields)
{
    uint32_t id = get_id(decoder, fields, RECORD_FUNCTION);
    uint32_t name = get_delta_u32(fields, &decoder->bases.function_name);
    struct profile_function function = { .name = rows_follow(decoder, &decoder->strings, name) };
    function.module = rows_module(decoder, get_optional(fields));
    function.file = rows_string(decoder, get_u32(fields), "");
    function.line = get_u32(fields);
    function.flags = cursor_uleb(fields) & FUNCTION_KNOWN_FLAGS;
    if (cursor_left(fields))
        function.category = rows_string(decoder, get_u32(fields), "");
    if (!fields->failed && function.name != PROFILE_NONE)
        id_map_add(&decoder->functions, id, profile_intern_function(decoder->profile, &function));
}

static void decode_location(struct decoder *decoder, struct cursor *fields)
{
    uint32_t id = get_id(decoder, fields, RECORD_LOCATION);
    uint32_t module = rows_module(decoder, get_optional(fields));
    uint64_t address = get_delta(fields, &decoder->bases.location_address);
    if (!fields->failed)
        id_map_add(&decoder->locations, id,
                   profile_intern_location(decoder->profile, module, address));
}

/** If one of its functions is lost, the location stays unresolved and can be resolved again. */
static void decode_resolution(struct decoder *decoder, struct cursor *fields)
{
    uint32_t id = get_id(decoder, fields, RECORD_RESOLUTION);
    uint32_t location = rows_follow(decoder, &decoder->locations, id);
    uint64_t symbol_addr = get_delta(fields, &decoder->bases.symbol_addr);
    uint64_t symbol_size = cursor_uleb(fields);
    uint32_t count = at_most(fields, cursor_uleb(fields), FORMAT_MAX_CALLS);

    bool is_whole = location != PROFILE_NONE && count > 0;
    decoder->calls.count = 0;
    for (uint32_t i = 0; i < count && !fields->failed; i++) {
        uint32_t function = get_delta_u32(fields, &decoder->bases.call_function);
        struct profile_call call = { .function =
                                         rows_follow(decoder, &decoder->functions, function) };
        call.file = rows_string(decoder, get_u32(fields), "");
        call.line = get_delta_u32(fields, &decoder->bases.call_line);
        is_whole &= call.function != PROFILE_NONE;
        vec_push(&decoder->calls, call);
    }
    for (size_t i = 0; i < decoder->calls.count && cursor_left(fields); i++) {
        uint64_t tier = cursor_uleb(fields);
        decoder->calls.items[i].tier = tier < TIER_COUNT ? tier : TIER_UNKNOWN;
    }
    if (!fields->failed && is_whole)
        profile_resolve_location(decoder->profile, location, symbol_addr, symbol_size,
                                 decoder->calls.items, count);
}

/** Each frame that can be read is right by itself, so this one adds them as it goes. */
static void decode_path(struct decoder *decoder, struct cursor *fields)
{
    uint32_t first = get_id(decoder, fields, RECORD_PATH);
    uint32_t parent_distance = at_most(fields, cursor_uleb(fields), first);
    uint64_t end = cursor_uleb(fields);
    uint32_t count = at_most(fields, cursor_uleb(fields), PROFILE_NONE - first);

    struct profile_stack node = { .parent = PROFILE_NONE };
    if (parent_distance) {
        node.parent = rows_follow(decoder, &decoder->stacks, first - parent_distance);
        end = node.parent == PROFILE_NONE ? WALK_DAMAGED
                                          : decoder->profile->stacks.items[node.parent].end;
    }
    node.end = known_end(end);

    for (uint32_t i = 0; i < count; i++) {
        uint64_t frame = cursor_uleb(fields);
        uint32_t location = at_most(fields, frame >> FORMAT_TRUST_BITS, UINT32_MAX);
        if (fields->failed)
            return;
        uint8_t trust = frame & ((1 << FORMAT_TRUST_BITS) - 1);
        node.trust = trust < TRUST_COUNT ? trust : TRUST_NONE;
        node.location = rows_location(decoder, location);
        node.parent = profile_intern_stack(decoder->profile, node);
        id_map_add(&decoder->stacks, first + i, node.parent);
    }
}

static void decode_process(struct decoder *decoder, struct cursor *fields)
{
    uint32_t id = get_id(decoder, fields, RECORD_PROCESS);
    struct profile_process process = { .pid = get_u32(fields) };
    process.name = rows_string(decoder, get_u32(fields), LOST_NAME);
    process.start_ns = cursor_uleb(fields);
    process.end_ns = cursor_uleb(fields);
    if (cursor_left(fields))
        process.container = rows_string(decoder, get_u32(fields), "");
    if (fields->failed)
        return;
    uint32_t index = id_map_find(&decoder->processes, id);
    if (index == PROFILE_NONE)
        rows_add_process(decoder, id, process);
    else
        decoder->profile->processes.items[index] = process;
}

static void decode_thread(struct decoder *decoder, struct cursor *fields)
{
    uint32_t id = get_id(decoder, fields, RECORD_THREAD);
    struct profile_thread thread = { .process = rows_process(decoder, get_u32(fields)) };
    thread.tid = get_u32(fields);
    thread.name = rows_string(decoder, get_u32(fields), LOST_NAME);
    thread.start_ns = cursor_uleb(fields);
    thread.end_ns = cursor_uleb(fields);
    if (fields->failed)
        return;
    uint32_t index = id_map_find(&decoder->threads, id);
    if (index == PROFILE_NONE)
        rows_add_thread(decoder, id, thread);
    else
        decoder->profile->threads.items[index] = thread;
}

static void decode_sample(struct decoder *decoder, struct cursor *fields)
{
    uint64_t time_ns = get_delta(fields, &decoder->bases.sample_time_ns);
    uint32_t thread = get_u32(fields);
    uint32_t stack = get_u32(fields);
    uint32_t weight = get_u32(fields);
    string_id tag = cursor_left(fields) ? rows_string(decoder, get_u32(fields), LOST_NAME) : 0;
    uint64_t flags = cursor_left(fields) ? cursor_uleb(fields) : 0;
    if (fields->failed || !weight)
        return;
    struct profile_sample sample = {
        .time_ns = time_ns,
        .thread = rows_thread(decoder, thread),
        .stack = rows_stack(decoder, stack),
        .weight = weight,
        .tag = tag,
        .is_waiting = flags & FORMAT_SAMPLE_WAITING,
    };
    vec_push(&decoder->profile->samples, sample);
}

static void decode_loss(struct decoder *decoder, struct cursor *fields)
{
    struct profile_loss loss = { .time_ns = cursor_uleb(fields) };
    loss.weight = cursor_uleb(fields);
    if (!fields->failed)
        vec_push(&decoder->profile->losses, loss);
}

static void decode_note(struct decoder *decoder, struct cursor *fields)
{
    string_id text = rows_follow(decoder, &decoder->strings, get_u32(fields));
    if (!fields->failed && text != PROFILE_NONE &&
        key_set_add(&decoder->notes, text) == decoder->profile->notes.count)
        vec_push(&decoder->profile->notes, text);
}

static void decode_foreign_source(struct decoder *decoder, struct cursor *fields)
{
    string_id path = rows_follow(decoder, &decoder->strings, get_u32(fields));
    if (!fields->failed && path != PROFILE_NONE &&
        key_set_add(&decoder->foreign_sources, path) == decoder->profile->foreign_sources.count)
        vec_push(&decoder->profile->foreign_sources, path);
}

static void (*const decoders[RECORD_TYPE_COUNT])(struct decoder *, struct cursor *) = {
    [RECORD_END] = decode_end,
    [RECORD_META] = decode_meta,
    [RECORD_STRING] = decode_string,
    [RECORD_MODULE] = decode_module,
    [RECORD_FUNCTION] = decode_function,
    [RECORD_LOCATION] = decode_location,
    [RECORD_RESOLUTION] = decode_resolution,
    [RECORD_PATH] = decode_path,
    [RECORD_PROCESS] = decode_process,
    [RECORD_THREAD] = decode_thread,
    [RECORD_SAMPLE] = decode_sample,
    [RECORD_LOSS] = decode_loss,
    [RECORD_NOTE] = decode_note,
    [RECORD_MARKER_TYPE] = decode_marker_type,
    [RECORD_MARKER] = decode_marker,
    [RECORD_COUNTER] = decode_counter,
    [RECORD_READING] = decode_reading,
    [RECORD_FOREIGN_SOURCE] = decode_foreign_source,
};

void decoder_init(struct decoder *decoder, struct profile *profile)
{
    *decoder = (struct decoder){ .profile = profile };
    id_map_add(&decoder->strings, 0, 0);
    live_file_init(&decoder->live, profile);
}

void decoder_deinit(struct decoder *decoder)
{
    struct id_map *maps[] = { &decoder->strings,   &decoder->modules,      &decoder->functions,
                              &decoder->locations, &decoder->stacks,       &decoder->processes,
                              &decoder->threads,   &decoder->marker_types, &decoder->counters };
    for (size_t i = 0; i < ARRAY_SIZE(maps); i++) {
        key_set_deinit(&maps[i]->ids);
        vec_deinit(&maps[i]->indexes);
    }
    key_set_deinit(&decoder->notes);
    key_set_deinit(&decoder->foreign_sources);
    vec_deinit(&decoder->calls);
    live_file_deinit(&decoder->live);
}

bool decoder_add_chunk(struct decoder *decoder, struct cursor records)
{
    decoder->bases = (struct format_bases){ 0 };
    uint64_t type;
    struct cursor fields;
    while (decode_record(&records, &type, &fields)) {
        if (type < RECORD_TYPE_COUNT && decoders[type])
            decoders[type](decoder, &fields);
        else if (type >= RECORD_LIVE_PROCESS && type <= RECORD_LIVE_COUNTER)
            live_file_add(&decoder->live, type, &fields);
        if (fields.failed)
            return false;
    }
    return !records.failed;
}

static struct cairn_error *check_depths(const struct profile *profile)
{
    SCOPED_FREE uint32_t *depths = alloc_zeroed(profile->stacks.count, sizeof(*depths));
    uint64_t total_calls = 0;
    for (size_t i = 0; i < profile->stacks.count; i++) {
        const struct profile_stack *node = &profile->stacks.items[i];
        uint32_t calls = MAX(profile->locations.items[node->location].call_count, 1);
        depths[i] = calls + (node->parent == PROFILE_NONE ? 0 : depths[node->parent]);
        if (depths[i] > FORMAT_MAX_DEPTH)
            return error_create("it has a stack of more than %d frames", FORMAT_MAX_DEPTH);
        total_calls += calls;
    }
    if (total_calls > FREE_CALLS + MAX_MEAN_CALLS * profile->stacks.count)
        return error_create("it has more than %d inlined calls per frame", MAX_MEAN_CALLS);
    return NULL;
}

/** A recording that was cut off, or saved by libcairn, may not say how long it is. */
static void extend_duration(struct profile *profile)
{
    uint64_t *duration_ns = &profile->meta.duration_ns;
    VEC_FOR_EACH (sample, &profile->samples)
        *duration_ns = MAX(*duration_ns, sample_last_ns(sample, profile->meta.period_ns));
    VEC_FOR_EACH (reading, &profile->readings)
        *duration_ns = MAX(*duration_ns, reading->time_ns);
    VEC_FOR_EACH (marker, &profile->markers)
        if (marker_end_ns(marker) > 0)
            *duration_ns = MAX(*duration_ns, (uint64_t)marker_end_ns(marker));
}

struct cairn_error *decoder_finish(struct decoder *decoder)
{
    struct profile *profile = decoder->profile;
    if (decoder->saw_unknown_mode)
        return error_create("it was recorded in a mode that only a newer Cairn knows");

    // Only machine code can be resolved later.
    for (size_t i = 0; i < profile->locations.count; i++) {
        const struct profile_location *location = &profile->locations.items[i];
        if (location->module == PROFILE_NONE && !location->call_count)
            rows_resolve_as_lost(profile, i);
    }
    decoder->missed_rows |= !live_file_finish(&decoder->live);
    markers_arrange(profile);
    extend_duration(profile);
    return check_depths(profile);
}
