// The body of an OTLP request, with one resource for each service and container.
#include "base/text.h"
#include "export/flat.h"
#include "export/formats.h"
#include "export/otlp.pb-c.h"

struct otlp {
    struct flat flat;
    const struct export_options *options;
    Otlp__Request request;
    Otlp__Dictionary dictionary;
    struct key_set resources, attributes, stacks;
    struct profile *texts; // Its strings are those that stand in messages, not in the dictionary.
    VEC(void *) blocks;    // all memory of the messages
};

static void otlp_deinit(struct otlp *otlp)
{
    flat_deinit(&otlp->flat);
    profile_destroy(otlp->texts);
    key_set_deinit(&otlp->resources);
    key_set_deinit(&otlp->attributes);
    key_set_deinit(&otlp->stacks);
    VEC_FOR_EACH (block, &otlp->blocks)
        free(*block);
    vec_deinit(&otlp->blocks);
}

static void *take_block(struct otlp *otlp, size_t count, size_t size)
{
    vec_push(&otlp->blocks, alloc_zeroed(count, size));
    return otlp->blocks.items[otlp->blocks.count - 1];
}

static void *new_message(struct otlp *otlp, const ProtobufCMessageDescriptor *descriptor)
{
    void *message = take_block(otlp, 1, descriptor->sizeof_message);
    protobuf_c_message_init(descriptor, message);
    return message;
}

/** An array has room for the next power of two. */
static void *with_room(struct otlp *otlp, void *items, size_t count, size_t size)
{
    if (count & (count - 1))
        return items;
    void *larger = take_block(otlp, MAX(2 * count, 1), size);
    return count ? memcpy(larger, items, count * size) : larger;
}

#define NEW(otlp, type) new_message(otlp, &otlp__##type##__descriptor)

/** Appends to a repeated field, and gives the element. */
#define APPEND(otlp, message, field, element)                                                      \
    ({                                                                                             \
        __typeof__(*(message)->field) element_ = (element);                                        \
        (message)->field =                                                                         \
            with_room(otlp, (message)->field, (message)->n_##field, sizeof(element_));             \
        (message)->field[(message)->n_##field++] = element_;                                       \
    })

static string_id intern_text(struct otlp *otlp, const char *bytes)
{
    SCOPED_FREE char *text = text_printable(bytes);
    return profile_intern_string(otlp->texts, text);
}

static char *lasting_text(struct otlp *otlp, const char *bytes)
{
    string_id id = intern_text(otlp, bytes);
    return otlp->texts->strings.items[id];
}

/** With no @p text, the value is @p number. */
static Otlp__Value *new_value(struct otlp *otlp, const char *text, uint32_t number)
{
    Otlp__Value *value = NEW(otlp, value);
    value->kind_case = text ? OTLP__VALUE__KIND_TEXT : OTLP__VALUE__KIND_INTEGER;
    if (text)
        value->text = lasting_text(otlp, text);
    else
        value->integer = number;
    return value;
}

/** One key has either texts or numbers. */
static int32_t attribute(struct otlp *otlp, const char *key, const char *text, uint32_t number)
{
    string_id key_id = flat_text(&otlp->flat, key);
    uint64_t pair = key_pair(key_id, text ? intern_text(otlp, text) : number);
    uint32_t index = key_set_add(&otlp->attributes, pair) + 1;
    if (index == otlp->dictionary.n_attributes) {
        Otlp__Attribute *entry = APPEND(otlp, &otlp->dictionary, attributes, NEW(otlp, attribute));
        entry->key = key_id;
        entry->value = new_value(otlp, text, number);
    }
    return index;
}

#define ADD_TEXT(otlp, message, key, text)                                                         \
    (*(text) ? APPEND(otlp, message, attributes, attribute(otlp, key, text, 0)) : 0)

/** The first value of a key holds. */
static void label_resource(struct otlp *otlp, Otlp__Resource *resource, const char *key,
                           const char *text)
{
    for (size_t i = 0; i < resource->n_attributes; i++)
        if (resource->attributes[i]->key == lasting_text(otlp, key))
            return;
    if (!*text)
        return;
    Otlp__KeyValue *pair = APPEND(otlp, resource, attributes, NEW(otlp, key_value));
    pair->key = lasting_text(otlp, key);
    pair->value = new_value(otlp, text, 0);
}

static Otlp__ValueType *new_value_type(struct otlp *otlp, const char *type, const char *unit)
{
    Otlp__ValueType *message = NEW(otlp, value_type);
    message->type = flat_text(&otlp->flat, type);
    message->unit = flat_text(&otlp->flat, unit);
    return message;
}

static void add_resource(struct otlp *otlp, const struct profile_process *process)
{
    const struct profile *profile = otlp->flat.profile;
    Otlp__ResourceProfiles *entry =
        APPEND(otlp, &otlp->request, resource_profiles, NEW(otlp, resource_profiles));
    Otlp__Resource *resource = entry->resource = NEW(otlp, resource);
    label_resource(otlp, resource, "service.name", profile_string(profile, profile->meta.service));
    for (size_t i = 0; i < otlp->options->label_count; i++)
        label_resource(otlp, resource, otlp->options->labels[i].key,
                       otlp->options->labels[i].value);
    label_resource(otlp, resource, "service.name", profile_string(profile, process->name));
    label_resource(otlp, resource, "host.name", profile_string(profile, profile->meta.host));
    label_resource(otlp, resource, "container.id", profile_string(profile, process->container));

    Otlp__ScopeProfiles *scoped = APPEND(otlp, entry, scope_profiles, NEW(otlp, scope_profiles));
    scoped->scope = NEW(otlp, scope);
    scoped->scope->name = "cairn";
    scoped->scope->version = CAIRN_VERSION;

    Otlp__Profile *message = APPEND(otlp, scoped, profiles, NEW(otlp, profile));
    message->sample_type = new_value_type(otlp, "samples", "count");
    message->period_type = new_value_type(
        otlp, profile->meta.mode == PROFILE_MODE_WALL ? "wall" : "cpu", "nanoseconds");
    message->period = profile->meta.period_ns;
    message->time_unix_nano = profile->meta.start_unix_ns;
    message->duration_nano = profile->meta.duration_ns;
}

static Otlp__Profile *profile_of(struct otlp *otlp, uint32_t process_row)
{
    const struct profile *profile = otlp->flat.profile;
    const struct profile_process *process = &profile->processes.items[process_row];
    uint32_t row = key_set_add(&otlp->resources,
                               key_pair(profile_service(profile, process_row), process->container));
    if (row == otlp->request.n_resource_profiles)
        add_resource(otlp, process);
    return otlp->request.resource_profiles[row]->scope_profiles[0]->profiles[0];
}

static int32_t stack_index(struct otlp *otlp, uint32_t stack)
{
    uint32_t index = key_set_add(&otlp->stacks, stack) + 1;
    if (index == otlp->dictionary.n_stacks) {
        Otlp__Stack *entry = APPEND(otlp, &otlp->dictionary, stacks, NEW(otlp, stack));
        flat_find_path(&otlp->flat, stack);
        VEC_FOR_EACH (id, &otlp->flat.path)
            APPEND(otlp, entry, locations, *id);
    }
    return index;
}

static void add_sample(struct otlp *otlp, const struct flat_group *group)
{
    const struct profile *profile = otlp->flat.profile;
    const struct profile_thread *thread = &profile->threads.items[group->sample->thread];
    const struct profile_process *process = &profile->processes.items[thread->process];
    Otlp__Profile *owner = profile_of(otlp, thread->process);
    Otlp__Sample *sample = APPEND(otlp, owner, samples, NEW(otlp, sample));
    sample->stack = stack_index(otlp, group->sample->stack);
    APPEND(otlp, sample, values, group->weight);
    APPEND(otlp, sample, attributes, attribute(otlp, "process.pid", NULL, process->pid));
    APPEND(otlp, sample, attributes, attribute(otlp, "thread.id", NULL, thread->tid));
    ADD_TEXT(otlp, sample, "process.executable.name", profile_string(profile, process->name));
    ADD_TEXT(otlp, sample, "thread.name", profile_string(profile, thread->name));
    ADD_TEXT(otlp, sample, "tag", profile_string(profile, group->sample->tag));
    if (profile->meta.mode == PROFILE_MODE_WALL)
        ADD_TEXT(otlp, sample, "thread.state", group->sample->is_waiting ? "waiting" : "running");
}

/** The conventions name a frame's type by its runtime, which the model does not keep. */
static const char *frame_type(const struct flat *flat, uint32_t function_id)
{
    struct shown_function function =
        shown_function(flat->profile, key_first(flat->functions.keys.items[function_id - 1]));
    if (function.is_kernel)
        return "kernel";
    return function.module == PROFILE_NONE || function.flags & FUNCTION_SCRIPT ? "" : "native";
}

static void add_location(struct otlp *otlp, uint32_t row)
{
    struct flat_location location = flat_location(&otlp->flat, row);
    Otlp__Location *entry = APPEND(otlp, &otlp->dictionary, locations, NEW(otlp, location));
    entry->mapping = location.mapping_id;
    entry->address = location.address;
    VEC_FOR_EACH (line, &otlp->flat.lines) {
        Otlp__Line *message = APPEND(otlp, entry, lines, NEW(otlp, line));
        message->function = line->function_id;
        message->line = line->line;
    }
    const char *type = frame_type(&otlp->flat, otlp->flat.lines.items[0].function_id);
    ADD_TEXT(otlp, entry, "profile.frame.type", type);
}

static void add_mapping(struct otlp *otlp, uint32_t row)
{
    struct flat_mapping mapping = flat_mapping(&otlp->flat, row);
    Otlp__Mapping *entry = APPEND(otlp, &otlp->dictionary, mappings, NEW(otlp, mapping));
    entry->memory_start = mapping.start;
    entry->memory_limit = mapping.limit;
    entry->filename = mapping.path;
    ADD_TEXT(otlp, entry, "process.executable.build_id.gnu", mapping.build_id);
}

static void add_function(struct otlp *otlp, uint32_t row)
{
    struct flat_function function = flat_function(&otlp->flat, row);
    Otlp__Function *entry = APPEND(otlp, &otlp->dictionary, functions, NEW(otlp, function));
    entry->name = function.name;
    entry->filename = function.file;
    entry->start_line = function.line;
}

static void add_empty_entries(struct otlp *otlp)
{
    APPEND(otlp, &otlp->dictionary, mappings, NEW(otlp, mapping));
    APPEND(otlp, &otlp->dictionary, locations, NEW(otlp, location));
    APPEND(otlp, &otlp->dictionary, functions, NEW(otlp, function));
    APPEND(otlp, &otlp->dictionary, links, NEW(otlp, link));
    APPEND(otlp, &otlp->dictionary, attributes, NEW(otlp, attribute));
    APPEND(otlp, &otlp->dictionary, stacks, NEW(otlp, stack));
}

void otlp_write(FILE *out, const struct profile *profile, const struct export_options *options)
{
    SCOPED_DEINIT(otlp)
    struct otlp otlp = { flat_of(profile, false), options, OTLP__REQUEST__INIT,
                         .dictionary = OTLP__DICTIONARY__INIT, .texts = profile_create() };
    add_empty_entries(&otlp);
    VEC_FOR_EACH (group, &otlp.flat.groups)
        add_sample(&otlp, group);
    for (uint32_t row = 0; row < otlp.flat.locations.keys.count; row++)
        add_location(&otlp, row);
    for (uint32_t row = 0; row < otlp.flat.modules.keys.count; row++)
        add_mapping(&otlp, row);
    for (uint32_t row = 0; row < otlp.flat.functions.keys.count; row++)
        add_function(&otlp, row);
    otlp.dictionary.strings = otlp.flat.strings->strings.items;
    otlp.dictionary.n_strings = otlp.flat.strings->strings.count;
    otlp.request.dictionary = &otlp.dictionary;

    uint8_t *bytes = take_block(&otlp, otlp__request__get_packed_size(&otlp.request), 1);
    fwrite(bytes, 1, otlp__request__pack(&otlp.request, bytes), out);
}
