// pprof's protocol buffer. Concatenated messages read as one, so each row goes out as a Profile of
// its own, and the whole is never in memory.
#include <inttypes.h>

#include "export/flat.h"
#include "export/formats.h"
#include "export/pprof.pb-c.h"

struct pprof {
    ProtobufCBuffer buffer; // first, for append()
    FILE *out;
    const struct profile *profile;
    struct flat *flat;
};

static void append(ProtobufCBuffer *buffer, size_t size, const uint8_t *bytes)
{
    fwrite_unlocked(bytes, 1, size, ((struct pprof *)buffer)->out);
}

/** Writes a Profile that holds one element of the repeated @p field. */
#define PUT_ROW(pprof, field, element)                                                             \
    ({                                                                                             \
        __auto_type element_ = (element);                                                          \
        Pprof__Profile part_ = PPROF__PROFILE__INIT;                                               \
        part_.n_##field = 1;                                                                       \
        part_.field = &element_;                                                                   \
        pprof__profile__pack_to_buffer(&part_, &(pprof)->buffer);                                  \
    })

static Pprof__ValueType value_type(struct pprof *pprof, const char *type, const char *unit)
{
    Pprof__ValueType message = PPROF__VALUE_TYPE__INIT;
    message.type = flat_text(pprof->flat, type);
    message.unit = flat_text(pprof->flat, unit);
    return message;
}

static bool is_wall(const struct pprof *pprof)
{
    return pprof->profile->meta.mode == PROFILE_MODE_WALL;
}

/** Of samples, CPU time and wall time. Readers show the last by default. */
static size_t value_count(const struct pprof *pprof)
{
    if (pprof->profile->meta.event)
        return 1;
    return is_wall(pprof) ? 3 : 2;
}

static void put_header(struct pprof *pprof)
{
    const struct profile_meta *meta = &pprof->profile->meta;
    Pprof__ValueType count = value_type(pprof, "samples", "count");
    Pprof__ValueType cpu = value_type(pprof, "cpu", "nanoseconds");
    Pprof__ValueType wall = value_type(pprof, "wall", "nanoseconds");
    Pprof__ValueType *types[] = { &count, &cpu, &wall };

    Pprof__Profile header = PPROF__PROFILE__INIT;
    header.n_sample_type = value_count(pprof);
    header.sample_type = types;
    header.period_type = types[value_count(pprof) - 1];
    header.period = meta->event ? 1 : (int64_t)meta->period_ns;
    // pprof divides by the duration to say how busy the program was.
    uint64_t to_ns = MIN(meta->to_ns ?: UINT64_MAX, meta->duration_ns);
    uint64_t from_ns = MIN(meta->from_ns, to_ns);
    header.time_nanos = meta->start_unix_ns ? (int64_t)(meta->start_unix_ns + from_ns) : 0;
    header.duration_nanos = (int64_t)(to_ns - from_ns);
    pprof__profile__pack_to_buffer(&header, &pprof->buffer);
}

static void put_comments(struct pprof *pprof)
{
    const struct profile *profile = pprof->profile;
    uint64_t lost = profile_lost_weight(profile);
    SCOPED_FREE char *losses = alloc_format("Lost samples: %" PRIu64, lost);
    if (lost)
        PUT_ROW(pprof, comment, (int64_t)flat_text(pprof->flat, losses));
    SCOPED_FREE char *filter =
        alloc_format("Filtered by %s", profile_string(profile, profile->meta.filter));
    if (profile->meta.filter)
        PUT_ROW(pprof, comment, (int64_t)flat_text(pprof->flat, filter));
    VEC_FOR_EACH (note, &profile->notes)
        PUT_ROW(pprof, comment, (int64_t)flat_text(pprof->flat, profile_string(profile, *note)));
}

enum { MAX_LABELS = 6 };

struct labels {
    Pprof__Label items[MAX_LABELS];
    Pprof__Label *pointers[MAX_LABELS];
    size_t count;
};

/** A label has a text or a number. With neither, readers would drop it. */
static void add_label(struct pprof *pprof, struct labels *labels, const char *key, const char *text,
                      int64_t number)
{
    if (!*text && !number)
        return;
    Pprof__Label *label = labels->pointers[labels->count] = &labels->items[labels->count];
    labels->count++;
    pprof__label__init(label);
    label->key = flat_text(pprof->flat, key);
    label->str = flat_text(pprof->flat, text);
    label->num = number;
}

static void put_group(struct pprof *pprof, const struct flat_group *group)
{
    const struct profile *profile = pprof->profile;
    flat_find_path(pprof->flat, group->sample->stack);
    if (!pprof->flat->path.count)
        return;

    const struct profile_thread *thread = &profile->threads.items[group->sample->thread];
    const struct profile_process *process = &profile->processes.items[thread->process];
    struct labels labels = { .count = 0 };
    add_label(pprof, &labels, "process", profile_string(profile, process->name), 0);
    add_label(pprof, &labels, "pid", "", process->pid);
    add_label(pprof, &labels, "thread", profile_string(profile, thread->name), 0);
    add_label(pprof, &labels, "tid", "", thread->tid);
    add_label(pprof, &labels, "tag", profile_string(profile, group->sample->tag), 0);
    if (is_wall(pprof))
        add_label(pprof, &labels, "state", group->sample->is_waiting ? "waiting" : "running", 0);

    int64_t time_ns = (int64_t)(group->weight * profile->meta.period_ns);
    int64_t values[] = { (int64_t)group->weight, group->sample->is_waiting ? 0 : time_ns, time_ns };
    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    sample.n_location_id = pprof->flat->path.count;
    sample.location_id = pprof->flat->path.items;
    sample.n_value = value_count(pprof);
    sample.value = values;
    sample.n_label = labels.count;
    sample.label = labels.pointers;
    PUT_ROW(pprof, sample, &sample);
}

static void put_location(struct pprof *pprof, uint32_t row)
{
    struct flat_location location = flat_location(pprof->flat, row);
    size_t count = pprof->flat->lines.count;
    SCOPED_FREE Pprof__Line *lines = alloc_zeroed(count, sizeof(*lines));
    SCOPED_FREE Pprof__Line **pointers = alloc_zeroed(count, sizeof(*pointers));
    for (size_t i = 0; i < count; i++) {
        pprof__line__init(pointers[i] = &lines[i]);
        lines[i].function_id = pprof->flat->lines.items[i].function_id;
        lines[i].line = pprof->flat->lines.items[i].line;
    }
    Pprof__Location message = PPROF__LOCATION__INIT;
    message.id = row + 1ULL;
    message.mapping_id = location.mapping_id;
    message.address = location.address;
    message.n_line = count;
    message.line = pointers;
    PUT_ROW(pprof, location, &message);
}

static void put_mapping(struct pprof *pprof, uint32_t row)
{
    struct flat_mapping mapping = flat_mapping(pprof->flat, row);
    Pprof__Mapping message = PPROF__MAPPING__INIT;
    message.id = row + 1ULL;
    message.memory_start = mapping.start;
    message.memory_limit = mapping.limit;
    message.filename = mapping.path;
    message.build_id = flat_text(pprof->flat, mapping.build_id);
    // All that there is to know has been looked up, so no reader should try again.
    message.has_functions = message.has_filenames = true;
    message.has_line_numbers = message.has_inline_frames = true;
    PUT_ROW(pprof, mapping, &message);
}

/** There is no system name: pprof would shorten a name that equals it. */
static void put_function(struct pprof *pprof, uint32_t row)
{
    struct flat_function function = flat_function(pprof->flat, row);
    Pprof__Function message = PPROF__FUNCTION__INIT;
    message.id = row + 1ULL;
    message.name = function.name;
    message.filename = function.file;
    message.start_line = function.line;
    PUT_ROW(pprof, function, &message);
}

void pprof_write(FILE *out, const struct profile *profile, const struct export_options *options)
{
    SCOPED_DEINIT(flat) struct flat flat = flat_of(profile, options->is_script_view);
    struct pprof pprof = { { append }, out, profile, &flat };
    put_header(&pprof);
    put_comments(&pprof);
    for (size_t i = 0; i < flat.groups.count && !ferror(out); i++)
        put_group(&pprof, &flat.groups.items[i]);
    for (uint32_t row = 0; row < flat.locations.keys.count; row++)
        put_location(&pprof, row);
    for (uint32_t row = 0; row < flat.modules.keys.count; row++)
        put_mapping(&pprof, row);
    for (uint32_t row = 0; row < flat.functions.keys.count; row++)
        put_function(&pprof, row);
    VEC_FOR_EACH (text, &flat.strings->strings)
        PUT_ROW(&pprof, string_table, *text);
}
