// pprof's protocol buffer. Concatenated messages read as one, so each row goes out as a Profile of
// its own, and the whole is never in memory.
#include <inttypes.h>

#include "base/key_set.h"
#include "base/text.h"
#include "export/formats.h"
#include "export/pprof.pb-c.h"
#include "profile/frames.h"

/** An id of pprof's is a row of one of the sets, plus one. */
struct pprof {
    ProtobufCBuffer buffer; // first, for append()
    FILE *out;
    const struct profile *profile;
    bool is_script_view;

    struct profile *strings; // Only its table of strings is used.
    struct key_set modules;
    struct key_set functions; // a shown function, and the file of its lines
    struct key_set locations; // a location and PROFILE_NONE, or PROFILE_NONE and a shown root
    VEC(uint64_t) path;
};

static void pprof_deinit(struct pprof *pprof)
{
    profile_destroy(pprof->strings);
    key_set_deinit(&pprof->modules);
    key_set_deinit(&pprof->functions);
    key_set_deinit(&pprof->locations);
    vec_deinit(&pprof->path);
}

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

/** Strict decoders refuse a string that is not UTF-8. */
static int64_t text_of(struct pprof *pprof, const char *bytes)
{
    SCOPED_FREE char *text = text_printable(bytes);
    return profile_intern_string(pprof->strings, text);
}

static Pprof__ValueType value_type(struct pprof *pprof, const char *type, const char *unit)
{
    Pprof__ValueType message = PPROF__VALUE_TYPE__INIT;
    message.type = text_of(pprof, type);
    message.unit = text_of(pprof, unit);
    return message;
}

static bool is_wall(const struct pprof *pprof)
{
    return pprof->profile->meta.mode == PROFILE_MODE_WALL;
}

/** Of samples, CPU time and wall time. Readers show the last by default. */
static size_t value_count(const struct pprof *pprof)
{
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
    header.period = (int64_t)meta->period_ns;
    header.time_nanos = (int64_t)meta->start_unix_ns;
    header.duration_nanos = (int64_t)meta->duration_ns;
    pprof__profile__pack_to_buffer(&header, &pprof->buffer);
}

static void put_comments(struct pprof *pprof)
{
    const struct profile *profile = pprof->profile;
    uint64_t lost = 0;
    VEC_FOR_EACH (loss, &profile->losses)
        lost += loss->weight;
    SCOPED_FREE char *losses = alloc_format("Lost samples: %" PRIu64, lost);
    if (lost)
        PUT_ROW(pprof, comment, text_of(pprof, losses));
    VEC_FOR_EACH (note, &profile->notes)
        PUT_ROW(pprof, comment, text_of(pprof, profile_string(profile, *note)));
}

static bool is_shown(const struct pprof *pprof, uint32_t function)
{
    return !pprof->is_script_view ||
           pprof->profile->functions.items[function].flags & SCRIPT_VIEW_FLAGS;
}

static bool has_shown_call(const struct pprof *pprof, const struct profile_location *location)
{
    for (uint32_t depth = 0; depth < location->call_count; depth++)
        if (is_shown(pprof, location_function(pprof->profile, location, depth)))
            return true;
    return false;
}

static void add_to_path(struct pprof *pprof, uint32_t location, uint32_t root)
{
    vec_push(&pprof->path, key_set_add(&pprof->locations, key_pair(location, root)) + 1ULL);
}

static void find_path(struct pprof *pprof, uint32_t stack)
{
    const struct profile *profile = pprof->profile;
    pprof->path.count = 0;
    for (uint32_t node = stack; node != PROFILE_NONE; node = profile->stacks.items[node].parent)
        if (has_shown_call(pprof, stack_location(profile, node)))
            add_to_path(pprof, profile->stacks.items[node].location, PROFILE_NONE);
    uint32_t root = shown_root(profile, profile->stacks.items[stack].end);
    if (root != PROFILE_NONE)
        add_to_path(pprof, PROFILE_NONE, root);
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
    label->key = text_of(pprof, key);
    label->str = text_of(pprof, text);
    label->num = number;
}

/** Samples that differ only in their times. */
struct group {
    const struct profile_sample *sample; // any of them
    uint64_t weight;
};

static void put_group(struct pprof *pprof, const struct group *group)
{
    const struct profile *profile = pprof->profile;
    find_path(pprof, group->sample->stack);
    if (!pprof->path.count)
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
    sample.n_location_id = pprof->path.count;
    sample.location_id = pprof->path.items;
    sample.n_value = value_count(pprof);
    sample.value = values;
    sample.n_label = labels.count;
    sample.label = labels.pointers;
    PUT_ROW(pprof, sample, &sample);
}

static void put_samples(struct pprof *pprof)
{
    SCOPED_DEINIT(key_set) struct key_set label_sets = { 0 };
    SCOPED_DEINIT(key_set) struct key_set keys = { 0 };
    SCOPED_VEC VEC(struct group) groups = { 0 };
    VEC_FOR_EACH (sample, &pprof->profile->samples) {
        uint32_t labels = key_set_add(&label_sets, key_pair(sample->thread, sample->tag));
        uint32_t row = key_set_add(&keys, key_pair(2 * labels + sample->is_waiting, sample->stack));
        vec_resize(&groups, keys.keys.count);
        groups.items[row].sample = sample;
        groups.items[row].weight += sample->weight;
    }
    for (size_t i = 0; i < groups.count && !ferror(pprof->out); i++)
        put_group(pprof, &groups.items[i]);
}

static Pprof__Line line_of(struct pprof *pprof, struct profile_call call)
{
    const struct profile *profile = pprof->profile;
    if (!call.file && call.function < profile->functions.count)
        call.file = profile->functions.items[call.function].file;
    Pprof__Line line = PPROF__LINE__INIT;
    line.function_id = key_set_add(&pprof->functions, key_pair(call.function, call.file)) + 1ULL;
    line.line = call.line;
    return line;
}

/** Other addresses mean nothing after the run, and would give away where the kernel is loaded. */
static bool has_lasting_addresses(const struct profile_module *module)
{
    return module->kind == MODULE_ELF || module->kind == MODULE_MISSING;
}

static void put_location(struct pprof *pprof, uint32_t row)
{
    const struct profile *profile = pprof->profile;
    uint64_t key = pprof->locations.keys.items[row];
    Pprof__Location message = PPROF__LOCATION__INIT;
    message.id = row + 1ULL;

    SCOPED_VEC VEC(Pprof__Line) lines = { 0 };
    if (key_first(key) == PROFILE_NONE) {
        vec_push(&lines, line_of(pprof, (struct profile_call){ .function = key_second(key) }));
    } else {
        const struct profile_location *location = &profile->locations.items[key_first(key)];
        const struct profile_call *calls = &profile->calls.items[location->first_call];
        for (uint32_t depth = location->call_count; depth--;)
            if (is_shown(pprof, calls[depth].function))
                vec_push(&lines, line_of(pprof, calls[depth]));
        if (location->module != PROFILE_NONE) {
            message.mapping_id = key_set_add(&pprof->modules, location->module) + 1ULL;
            if (has_lasting_addresses(&profile->modules.items[location->module]))
                message.address = location->address;
        }
    }

    SCOPED_VEC VEC(Pprof__Line *) pointers = { 0 };
    VEC_FOR_EACH (line, &lines)
        vec_push(&pointers, line);
    message.n_line = pointers.count;
    message.line = pointers.items;
    PUT_ROW(pprof, location, &message);
}

/** Readers take the first mapping for the program. That is the busiest file that is no library. */
static void choose_main_module(struct pprof *pprof)
{
    const struct profile *profile = pprof->profile;
    SCOPED_DEINIT(stack_weights) struct stack_weights weights = stack_weights_of(profile);
    uint32_t best = PROFILE_NONE;
    uint64_t best_weight = 0;
    for (uint32_t stack = 0; stack < profile->stacks.count; stack++) {
        uint32_t module = stack_location(profile, stack)->module;
        if (weights.total[stack] <= best_weight || module == PROFILE_NONE ||
            !has_lasting_addresses(&profile->modules.items[module]))
            continue;
        const char *name = profile_module_name(profile, module);
        if (*name != '[' && !text_ends_with(name, ".so") && !strstr(name, ".so.")) {
            best = module;
            best_weight = weights.total[stack];
        }
    }
    if (best != PROFILE_NONE)
        key_set_add(&pprof->modules, best);
}

static void put_mappings(struct pprof *pprof)
{
    const struct profile *profile = pprof->profile;
    SCOPED_FREE uint64_t *ends = alloc_zeroed(profile->modules.count, sizeof(*ends));
    VEC_FOR_EACH (location, &profile->locations)
        if (location->module != PROFILE_NONE)
            ends[location->module] = MAX(ends[location->module], location->address + 1);

    for (size_t row = 0; row < pprof->modules.keys.count; row++) {
        uint64_t id = pprof->modules.keys.items[row];
        const struct profile_module *module = &profile->modules.items[id];
        char hex[BUILD_ID_HEX_SIZE];
        Pprof__Mapping mapping = PPROF__MAPPING__INIT;
        mapping.id = row + 1;
        if (has_lasting_addresses(module)) {
            mapping.memory_start = module->base_addr;
            mapping.memory_limit = MAX(ends[id], module->base_addr + module->file_size);
        }
        mapping.filename = text_of(pprof, profile_string(profile, module->path));
        mapping.build_id = text_of(pprof, build_id_to_hex(&module->build_id, hex));
        // All that there is to know has been looked up, so no reader should try again.
        mapping.has_functions = mapping.has_filenames = true;
        mapping.has_line_numbers = mapping.has_inline_frames = true;
        PUT_ROW(pprof, mapping, &mapping);
    }
}

/** There is no system name: pprof would shorten a name that equals it. */
static void put_function(struct pprof *pprof, uint32_t row)
{
    uint64_t key = pprof->functions.keys.items[row];
    struct shown_function shown = shown_function(pprof->profile, key_first(key));
    const char *file = profile_string(pprof->profile, key_second(key));
    Pprof__Function function = PPROF__FUNCTION__INIT;
    function.id = row + 1ULL;
    function.name = text_of(pprof, shown.name);
    function.filename = text_of(pprof, file);
    function.start_line = strcmp(file, shown.file) ? 0 : shown.line;
    PUT_ROW(pprof, function, &function);
}

void pprof_write(FILE *out, const struct profile *profile, const struct export_options *options)
{
    SCOPED_DEINIT(pprof)
    struct pprof pprof = {
        .buffer.append = append,
        .out = out,
        .profile = profile,
        .is_script_view = options->is_script_view,
        .strings = profile_create(),
    };
    put_header(&pprof);
    put_comments(&pprof);
    put_samples(&pprof);
    choose_main_module(&pprof);
    for (uint32_t row = 0; row < pprof.locations.keys.count; row++)
        put_location(&pprof, row);
    put_mappings(&pprof);
    for (uint32_t row = 0; row < pprof.functions.keys.count; row++)
        put_function(&pprof, row);
    VEC_FOR_EACH (text, &pprof.strings->strings)
        PUT_ROW(&pprof, string_table, *text);
}
