// Encodes the rows of a profile as records. A row's id in the file is its index in the model.
#include "profile/writer.h"

#include <assert.h>

#include "buffer/record.h"
#include "profile/chunk_writer.h"
#include "profile/format.h"

enum {
    CHUNK_TARGET_SIZE = 128 * KIB, // damage costs a whole chunk; larger ones hardly compress better
    MAX_PAYLOAD_SIZE = FORMAT_MAX_STRING_SIZE + 2 * RECORD_MAX_NUMBER_SIZE,
    CHUNK_CAPACITY = CHUNK_TARGET_SIZE + RECORD_MAX_HEADER_SIZE + MAX_PAYLOAD_SIZE,
    MAX_PATH_FRAMES = 4096,
};
_Static_assert((int)CHUNK_CAPACITY <= CHUNK_MAX_SIZE, "readers refuse larger chunks");
_Static_assert((MARKER_MAX_FIELDS + 2) * FORMAT_MAX_MARKER_TEXT_SIZE <= MAX_PAYLOAD_SIZE,
               "a marker fits even if all its fields are texts");

struct profile_writer {
    struct chunk_writer file;
    const struct profile *profile;
    struct encoder chunk;   // the records that are not in the file yet
    struct encoder payload; // the fields of the record that is being made
    struct format_bases bases;

    // What the file has: a count where rows never change, and a copy where they do.
    struct {
        size_t strings, modules, functions, calls, locations, stacks, notes, marker_types, counters;
        size_t foreign_sources;
        VEC(struct profile_process) processes;
        VEC(struct profile_thread) threads;
    } written;
};

static void end_chunk(struct profile_writer *writer)
{
    if (encoder_size(&writer->chunk))
        chunk_writer_append(&writer->file, writer->chunk.start, encoder_size(&writer->chunk));
    writer->chunk.at = writer->chunk.start;
    writer->bases = (struct format_bases){ 0 };
}

/** Makes a record of the fields that were put since the last one. */
static void end_record(struct profile_writer *writer, enum record_type type)
{
    size_t size = encoder_size(&writer->payload);
    encode_record_header(&writer->chunk, type, size);
    encode_raw(&writer->chunk, writer->payload.start, size);
    assert(!writer->payload.failed && !writer->chunk.failed);
    writer->payload.at = writer->payload.start;
    if (encoder_size(&writer->chunk) >= CHUNK_TARGET_SIZE)
        end_chunk(writer);
}

static void put(struct profile_writer *writer, uint64_t value)
{
    encode_uleb(&writer->payload, value);
}

static void put_optional(struct profile_writer *writer, uint32_t id)
{
    put(writer, id == PROFILE_NONE ? 0 : id + 1);
}

static void put_delta(struct profile_writer *writer, uint64_t *base, uint64_t value)
{
    encode_sleb(&writer->payload, (int64_t)(value - *base));
    *base = value;
}

static void put_id(struct profile_writer *writer, enum record_type type, uint32_t id)
{
    put_delta(writer, &writer->bases.id[type], id);
}

/** Makes sure that the file has the strings up to @p last. Call it between records. */
static void write_strings_through(struct profile_writer *writer, string_id last)
{
    while (writer->written.strings <= last) {
        string_id id = writer->written.strings++;
        const char *text = profile_string(writer->profile, id);
        put_id(writer, RECORD_STRING, id);
        encode_bytes(&writer->payload, text, strnlen(text, FORMAT_MAX_STRING_SIZE));
        end_record(writer, RECORD_STRING);
    }
}

static void write_meta(struct profile_writer *writer)
{
    const struct profile_meta *meta = &writer->profile->meta;
    string_id texts[] = { meta->engine, meta->command, meta->arch, meta->system, meta->boot_id };
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        write_strings_through(writer, texts[i]);
    write_strings_through(writer, MAX(meta->host, meta->service));
    write_strings_through(writer, meta->event);

    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        put(writer, texts[i]);
    put(writer, meta->mode);
    put(writer, meta->period_ns);
    put(writer, meta->start_unix_ns);
    put(writer, meta->duration_ns);
    if (meta->host || meta->service || meta->event) {
        put(writer, meta->host);
        put(writer, meta->service);
    }
    if (meta->event)
        put(writer, meta->event);
    end_record(writer, RECORD_META);
}

static void write_modules(struct profile_writer *writer)
{
    while (writer->written.modules < writer->profile->modules.count) {
        uint32_t id = writer->written.modules++;
        const struct profile_module *module = &writer->profile->modules.items[id];
        write_strings_through(writer, module->path);
        put_id(writer, RECORD_MODULE, id);
        put(writer, module->kind);
        put(writer, module->path);
        encode_bytes(&writer->payload, module->build_id.bytes, module->build_id.size);
        put(writer, module->base_addr);
        put(writer, module->file_size);
        put(writer, module->mtime_ns);
        end_record(writer, RECORD_MODULE);
    }
}

static void write_locations(struct profile_writer *writer)
{
    while (writer->written.locations < writer->profile->locations.count) {
        uint32_t id = writer->written.locations++;
        const struct profile_location *location = &writer->profile->locations.items[id];
        put_id(writer, RECORD_LOCATION, id);
        put_optional(writer, location->module);
        put_delta(writer, &writer->bases.location_address, location->address);
        end_record(writer, RECORD_LOCATION);
    }
}

/** A new stack adds a run of nodes, each the parent of the next. Such a run is one record. */
static void write_stacks(struct profile_writer *writer)
{
    const struct profile_stack *nodes = writer->profile->stacks.items;
    size_t count = writer->profile->stacks.count;
    while (writer->written.stacks < count) {
        uint32_t first = writer->written.stacks, end = first + 1;
        while (end < count && nodes[end].parent == end - 1 && end - first < MAX_PATH_FRAMES)
            end++;

        put_id(writer, RECORD_PATH, first);
        put(writer, nodes[first].parent == PROFILE_NONE ? 0 : first - nodes[first].parent);
        put(writer, nodes[first].end);
        put(writer, end - first);
        for (uint32_t id = first; id < end; id++) {
            enum trust trust = nodes[id].trust < TRUST_COUNT ? nodes[id].trust : TRUST_NONE;
            put(writer, (uint64_t)nodes[id].location << FORMAT_TRUST_BITS | trust);
        }
        end_record(writer, RECORD_PATH);
        writer->written.stacks = end;
    }
}

static void write_processes(struct profile_writer *writer)
{
    size_t known = writer->written.processes.count;
    vec_resize(&writer->written.processes, writer->profile->processes.count);
    for (uint32_t id = 0; id < writer->profile->processes.count; id++) {
        const struct profile_process *process = &writer->profile->processes.items[id];
        struct profile_process *copy = &writer->written.processes.items[id];
        if (id < known && process->pid == copy->pid && process->name == copy->name &&
            process->start_ns == copy->start_ns && process->end_ns == copy->end_ns &&
            process->container == copy->container)
            continue;
        *copy = *process;

        write_strings_through(writer, MAX(process->name, process->container));
        put_id(writer, RECORD_PROCESS, id);
        put(writer, process->pid);
        put(writer, process->name);
        put(writer, process->start_ns);
        put(writer, process->end_ns);
        if (process->container)
            put(writer, process->container);
        end_record(writer, RECORD_PROCESS);
    }
}

static bool threads_equal(const struct profile_thread *a, const struct profile_thread *b)
{
    return a->process == b->process && a->tid == b->tid && a->name == b->name &&
           a->start_ns == b->start_ns && a->end_ns == b->end_ns;
}

static void write_threads(struct profile_writer *writer)
{
    size_t known = writer->written.threads.count;
    vec_resize(&writer->written.threads, writer->profile->threads.count);
    for (uint32_t id = 0; id < writer->profile->threads.count; id++) {
        const struct profile_thread *thread = &writer->profile->threads.items[id];
        if (id < known && threads_equal(thread, &writer->written.threads.items[id]))
            continue;
        writer->written.threads.items[id] = *thread;

        write_strings_through(writer, thread->name);
        put_id(writer, RECORD_THREAD, id);
        put(writer, thread->process);
        put(writer, thread->tid);
        put(writer, thread->name);
        put(writer, thread->start_ns);
        put(writer, thread->end_ns);
        end_record(writer, RECORD_THREAD);
    }
}

static void write_samples(struct profile_writer *writer)
{
    VEC_FOR_EACH (sample, &writer->profile->samples) {
        write_strings_through(writer, sample->tag);
        put_delta(writer, &writer->bases.sample_time_ns, sample->time_ns);
        put(writer, sample->thread);
        put(writer, sample->stack);
        put(writer, sample->weight);
        if (sample->tag || sample->is_waiting)
            put(writer, sample->tag);
        if (sample->is_waiting)
            put(writer, FORMAT_SAMPLE_WAITING);
        end_record(writer, RECORD_SAMPLE);
    }
    VEC_FOR_EACH (loss, &writer->profile->losses) {
        put(writer, loss->time_ns);
        put(writer, loss->weight);
        end_record(writer, RECORD_LOSS);
    }
}

static void write_marker_types(struct profile_writer *writer)
{
    while (writer->written.marker_types < writer->profile->marker_types.count) {
        uint32_t id = writer->written.marker_types++;
        const struct profile_marker_type *type = &writer->profile->marker_types.items[id];
        write_strings_through(writer, writer->profile->strings.count - 1);
        put_id(writer, RECORD_MARKER_TYPE, id);
        put(writer, type->name);
        put(writer, type->category);
        put(writer, type->schema);
        put(writer, type->field_count);
        for (uint32_t i = 0; i < type->field_count; i++) {
            put(writer, type->fields[i].format);
            put(writer, type->fields[i].key);
            put(writer, type->fields[i].label);
        }
        end_record(writer, RECORD_MARKER_TYPE);
    }
}

static void put_marker_text(struct profile_writer *writer, text_id id)
{
    encode_text(&writer->payload, profile_marker_text(writer->profile, id),
                FORMAT_MAX_MARKER_TEXT_SIZE);
}

static void put_value(struct profile_writer *writer, enum marker_format format,
                      union profile_value value)
{
    if (format == MARKER_TEXT)
        put_marker_text(writer, value.text);
    else if (marker_format_is_real(format))
        encode_raw(&writer->payload, &value.real, sizeof(value.real));
    else
        encode_sleb(&writer->payload, value.integer);
}

static void write_markers(struct profile_writer *writer)
{
    const struct profile *profile = writer->profile;
    VEC_FOR_EACH (marker, &profile->markers) {
        put_delta(writer, &writer->bases.marker_time_ns, marker->time_ns);
        put(writer, marker->thread);
        put(writer, marker->type);
        put(writer, marker->phase);
        put(writer, marker->duration_ns);
        put_marker_text(writer, marker->text);
        put_optional(writer, marker->stack);
        if (marker->stack != PROFILE_NONE) {
            put(writer, marker->stack_tid);
            encode_sleb(&writer->payload,
                        (int64_t)((uint64_t)marker->stack_time_ns - marker->time_ns));
        }
        const struct profile_marker_type *type = &profile->marker_types.items[marker->type];
        for (uint32_t i = 0; i < type->field_count; i++)
            put_value(writer, type->fields[i].format,
                      profile->marker_values.items[marker->first_value + i]);
        end_record(writer, RECORD_MARKER);
    }
}

static void write_counters(struct profile_writer *writer)
{
    while (writer->written.counters < writer->profile->counters.count) {
        uint32_t id = writer->written.counters++;
        const struct profile_counter *counter = &writer->profile->counters.items[id];
        write_strings_through(writer, writer->profile->strings.count - 1);
        put_id(writer, RECORD_COUNTER, id);
        put(writer, counter->process);
        put(writer, counter->name);
        put(writer, counter->category);
        put(writer, counter->unit);
        end_record(writer, RECORD_COUNTER);
    }
    VEC_FOR_EACH (reading, &writer->profile->readings) {
        put_delta(writer, &writer->bases.reading_time_ns, reading->time_ns);
        put(writer, reading->counter);
        encode_sleb(&writer->payload, reading->value);
        end_record(writer, RECORD_READING);
    }
}

static void write_functions(struct profile_writer *writer)
{
    while (writer->written.functions < writer->profile->functions.count) {
        uint32_t id = writer->written.functions++;
        const struct profile_function *function = &writer->profile->functions.items[id];
        put_id(writer, RECORD_FUNCTION, id);
        put_delta(writer, &writer->bases.function_name, function->name);
        put_optional(writer, function->module);
        put(writer, function->file);
        put(writer, function->line);
        put(writer, function->flags);
        if (function->category)
            put(writer, function->category);
        end_record(writer, RECORD_FUNCTION);
    }
}

static void write_resolution(struct profile_writer *writer, uint32_t id)
{
    const struct profile_location *location = &writer->profile->locations.items[id];
    uint32_t call_count = MIN(location->call_count, FORMAT_MAX_CALLS);
    put_id(writer, RECORD_RESOLUTION, id);
    put_delta(writer, &writer->bases.symbol_addr, location->symbol_addr);
    put(writer, location->symbol_size);
    put(writer, call_count);
    for (uint32_t i = 0; i < call_count; i++) {
        const struct profile_call *call = &writer->profile->calls.items[location->first_call + i];
        put_delta(writer, &writer->bases.call_function, call->function);
        put(writer, call->file);
        put_delta(writer, &writer->bases.call_line, call->line);
    }
    const struct profile_call *calls = &writer->profile->calls.items[location->first_call];
    uint32_t tier_count = call_count;
    while (tier_count && !calls[tier_count - 1].tier)
        tier_count--;
    for (uint32_t i = 0; i < tier_count; i++)
        put(writer, calls[i].tier);
    end_record(writer, RECORD_RESOLUTION);
}

/** Keeps the order in which locations were resolved. That is by address, so deltas are small. */
static void write_resolutions(struct profile_writer *writer)
{
    const struct profile *profile = writer->profile;
    size_t first_new = writer->written.calls, new_count = profile->calls.count - first_new;
    if (!new_count)
        return;

    SCOPED_FREE uint32_t *location_plus_one = alloc_zeroed(new_count, sizeof(uint32_t));
    for (uint32_t id = 0; id < profile->locations.count; id++) {
        const struct profile_location *location = &profile->locations.items[id];
        if (location->call_count && location->first_call >= first_new)
            location_plus_one[location->first_call - first_new] = id + 1;
    }
    for (size_t i = 0; i < new_count; i++)
        if (location_plus_one[i])
            write_resolution(writer, location_plus_one[i] - 1);
    writer->written.calls = profile->calls.count;
}

static void write_notes(struct profile_writer *writer)
{
    while (writer->written.notes < writer->profile->notes.count) {
        put(writer, writer->profile->notes.items[writer->written.notes++]);
        end_record(writer, RECORD_NOTE);
    }
    while (writer->written.foreign_sources < writer->profile->foreign_sources.count) {
        put(writer, writer->profile->foreign_sources.items[writer->written.foreign_sources++]);
        end_record(writer, RECORD_FOREIGN_SOURCE);
    }
}

struct cairn_error *profile_writer_create(int fd, struct profile_writer **out)
{
    SCOPED(profile_writer) struct profile_writer *writer = alloc_zeroed(1, sizeof(*writer));
    writer->chunk = encoder_over(alloc_zeroed(CHUNK_CAPACITY, 1), CHUNK_CAPACITY);
    writer->payload = encoder_over(alloc_zeroed(MAX_PAYLOAD_SIZE, 1), MAX_PAYLOAD_SIZE);
    writer->written.strings = 1; // the empty string is implied
    chunk_writer_init(&writer->file, fd);

    struct cairn_error *err = chunk_writer_check(&writer->file);
    if (!err)
        *out = TAKE(writer);
    return err;
}

void profile_writer_destroy(struct profile_writer *writer)
{
    chunk_writer_deinit(&writer->file);
    free(writer->chunk.start);
    free(writer->payload.start);
    vec_deinit(&writer->written.processes);
    vec_deinit(&writer->written.threads);
    free(writer);
}

struct cairn_error *profile_writer_flush(struct profile_writer *writer, struct profile *profile)
{
    assert(!writer->profile || writer->profile == profile);
    writer->profile = profile;

    write_meta(writer);
    write_modules(writer);
    write_locations(writer);
    write_stacks(writer);
    write_processes(writer);
    write_threads(writer);
    write_samples(writer);
    write_marker_types(writer);
    write_markers(writer);
    write_counters(writer);
    end_chunk(writer);
    profile_clear_events(profile);

    // Symbols go in chunks of their own: unlike samples, they can be found again if they are lost.
    write_strings_through(writer, profile->strings.count - 1);
    write_functions(writer);
    write_resolutions(writer);
    write_notes(writer);
    end_chunk(writer);
    return chunk_writer_check(&writer->file);
}

struct cairn_error *profile_writer_finish(struct profile_writer *writer, struct profile *profile)
{
    struct cairn_error *err = profile_writer_flush(writer, profile);
    if (err)
        return err;
    end_record(writer, RECORD_END);
    end_chunk(writer);
    return chunk_writer_check(&writer->file);
}
