// Building the profile model: interning its rows.
#include "profile/profile.h"

#include <assert.h>
#include <stdarg.h>

/** Gives the index of the row of @p table for which @p is_equal holds, or appends @p value. */
#define INTERN(table, index, hash, is_equal, value)                                                \
    ({                                                                                             \
        struct index_probe probe = index_probe(index, hash);                                       \
        uint32_t id;                                                                               \
        while ((id = index_next(&probe)) != INDEX_NONE) {                                          \
            __auto_type row = &(table)->items[id];                                                 \
            if (is_equal)                                                                          \
                break;                                                                             \
        }                                                                                          \
        if (id == INDEX_NONE) {                                                                    \
            id = (table)->count;                                                                   \
            vec_push(table, value);                                                                \
            index_add(index, hash, id);                                                            \
        }                                                                                          \
        id;                                                                                        \
    })

/** For a row that its first @p size bytes identify. */
#define INTERN_BYTES(table, index, value, size)                                                    \
    ({                                                                                             \
        uint64_t hash = hash_bytes(0, value, size);                                                \
        INTERN(table, index, hash, !memcmp(row, value, size), *(value));                           \
    })

struct profile *profile_create(void)
{
    struct profile *profile = alloc_zeroed(1, sizeof(*profile));
    profile_intern_string(profile, "");
    vec_push(&profile->marker_texts, '\0');
    return profile;
}

void profile_destroy(struct profile *profile)
{
    VEC_FOR_EACH (text, &profile->strings)
        free(*text);
    vec_deinit(&profile->strings);
    vec_deinit(&profile->modules);
    vec_deinit(&profile->functions);
    vec_deinit(&profile->calls);
    vec_deinit(&profile->locations);
    vec_deinit(&profile->stacks);
    vec_deinit(&profile->processes);
    vec_deinit(&profile->threads);
    vec_deinit(&profile->samples);
    vec_deinit(&profile->losses);
    vec_deinit(&profile->notes);
    vec_deinit(&profile->foreign_sources);
    vec_deinit(&profile->marker_types);
    vec_deinit(&profile->markers);
    vec_deinit(&profile->marker_values);
    vec_deinit(&profile->marker_texts);
    vec_deinit(&profile->counters);
    vec_deinit(&profile->readings);
    index_deinit(&profile->string_index);
    index_deinit(&profile->module_index);
    index_deinit(&profile->function_index);
    index_deinit(&profile->location_index);
    index_deinit(&profile->stack_index);
    vec_deinit(&profile->first_children);
    index_deinit(&profile->source_location_index);
    index_deinit(&profile->marker_type_index);
    index_deinit(&profile->counter_index);
    free(profile);
}

string_id profile_intern_string(struct profile *profile, const char *text)
{
    return profile_intern_bytes(profile, text, strlen(text));
}

string_id profile_intern_bytes(struct profile *profile, const void *bytes, size_t size)
{
    const char *text = size ? bytes : "";
    size = strnlen(text, size);
    uint64_t hash = hash_bytes(0, text, size);
    return INTERN(&profile->strings, &profile->string_index, hash,
                  !strncmp(*row, text, size) && !(*row)[size],
                  memcpy(alloc_zeroed(size + 1, 1), text, size));
}

static bool modules_equal(const struct profile_module *a, const struct profile_module *b)
{
    return a->kind == b->kind && a->path == b->path && a->base_addr == b->base_addr &&
           a->file_size == b->file_size && a->mtime_ns == b->mtime_ns &&
           build_id_equal(&a->build_id, &b->build_id);
}

uint32_t profile_intern_module(struct profile *profile, const struct profile_module *module)
{
    uint64_t hash = hash_bytes(hash_combine(module->path, module->mtime_ns), module->build_id.bytes,
                               module->build_id.size);
    return INTERN(&profile->modules, &profile->module_index, hash, modules_equal(row, module),
                  *module);
}

uint32_t profile_intern_function(struct profile *profile, const struct profile_function *function)
{
    _Static_assert(sizeof(*function) == 6 * sizeof(uint32_t), "no padding");
    return INTERN_BYTES(&profile->functions, &profile->function_index, function, sizeof(*function));
}

uint32_t profile_intern_location(struct profile *profile, uint32_t module, uint64_t address)
{
    struct profile_location location = { .module = module, .address = address };
    uint64_t hash = hash_combine((uint64_t)module << 40, address);
    return INTERN(&profile->locations, &profile->location_index, hash,
                  row->module == module && row->address == address, location);
}

static bool stacks_equal(const struct profile_stack *a, const struct profile_stack *b)
{
    return a->parent == b->parent && a->location == b->location && a->trust == b->trust &&
           a->end == b->end;
}

uint32_t profile_intern_stack(struct profile *profile, struct profile_stack node)
{
    // Most nodes are only children. These stay out of the index, where each would miss the cache.
    if (node.parent < profile->stacks.count) {
        vec_resize(&profile->first_children, profile->stacks.count);
        uint32_t *first = &profile->first_children.items[node.parent];
        if (!*first) {
            *first = profile->stacks.count;
            vec_push(&profile->stacks, node);
        }
        if (stacks_equal(&profile->stacks.items[*first], &node))
            return *first;
    }
    uint64_t hash = hash_combine((uint64_t)node.parent << 32 | node.location,
                                 (uint64_t)node.trust << 28 | (uint64_t)node.end << 56);
    return INTERN(&profile->stacks, &profile->stack_index, hash, stacks_equal(row, &node), node);
}

uint32_t profile_intern_marker_type(struct profile *profile, const struct profile_marker_type *type)
{
    _Static_assert(sizeof(*type) == (4 + 3 * MARKER_MAX_FIELDS) * sizeof(uint32_t), "no padding");
    size_t size =
        offsetof(struct profile_marker_type, fields) + type->field_count * sizeof(*type->fields);
    return INTERN_BYTES(&profile->marker_types, &profile->marker_type_index, type, size);
}

uint32_t profile_intern_counter(struct profile *profile, const struct profile_counter *counter)
{
    _Static_assert(sizeof(*counter) == 4 * sizeof(uint32_t), "no padding");
    return INTERN_BYTES(&profile->counters, &profile->counter_index, counter, sizeof(*counter));
}

uint32_t profile_intern_source_location(struct profile *profile,
                                        const struct profile_function *function, uint32_t line)
{
    return profile_intern_tiered_location(profile, function, line, TIER_UNKNOWN);
}

uint32_t profile_intern_tiered_location(struct profile *profile,
                                        const struct profile_function *function, uint32_t line,
                                        enum tier tier)
{
    struct profile_call call = { profile_intern_function(profile, function), function->file, line,
                                 tier };
    return profile_intern_call_location(profile, call);
}

uint32_t profile_intern_call_location(struct profile *profile, struct profile_call call)
{
    // The address only tells this location from the others that have no module.
    struct profile_location location = { PROFILE_NONE, .address = profile->locations.count };
    uint64_t hash =
        hash_combine(0, ((uint64_t)call.function << 32 | call.line) * TIER_COUNT + call.tier);
    uint32_t found =
        INTERN(&profile->locations, &profile->source_location_index, hash,
               !memcmp(&profile->calls.items[row->first_call], &call, sizeof(call)), location);
    if (!profile->locations.items[found].call_count)
        profile_resolve_location(profile, found, 0, 0, &call, 1);
    return found;
}

void profile_resolve_location(struct profile *profile, uint32_t location, uint64_t symbol_addr,
                              uint64_t symbol_size, const struct profile_call *calls, size_t count)
{
    assert(count > 0);
    struct profile_location *row = &profile->locations.items[location];
    row->first_call = profile->calls.count;
    row->call_count = count;
    row->symbol_addr = symbol_addr;
    row->symbol_size = symbol_size;
    for (size_t i = 0; i < count; i++)
        vec_push(&profile->calls, calls[i]);
}

bool profile_is_resolved(const struct profile *profile)
{
    VEC_FOR_EACH (location, &profile->locations)
        if (!location->call_count)
            return false;
    return true;
}

uint64_t profile_lost_weight(const struct profile *profile)
{
    uint64_t lost = 0;
    VEC_FOR_EACH (loss, &profile->losses)
        lost += loss->weight;
    return lost;
}

void profile_add_note(struct profile *profile, const char *format, ...)
{
    char text[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof(text), format, args);
    va_end(args);

    string_id id = profile_intern_string(profile, text);
    VEC_FOR_EACH (note, &profile->notes)
        if (*note == id)
            return;
    vec_push(&profile->notes, id);
}

text_id profile_add_marker_text(struct profile *profile, const char *text)
{
    if (!*text)
        return 0;
    text_id id = profile->marker_texts.count;
    vec_append(&profile->marker_texts, text, strlen(text) + 1);
    return id;
}

void profile_clear_events(struct profile *profile)
{
    profile->samples.count = 0;
    profile->losses.count = 0;
    profile->markers.count = 0;
    profile->marker_values.count = 0;
    profile->marker_texts.count = 1;
    profile->readings.count = 0;
}

static void shift(uint64_t *time_ns, int64_t delta_ns)
{
    *time_ns = delta_ns < 0 && *time_ns < -(uint64_t)delta_ns ? 0 : *time_ns + delta_ns;
}

static void shift_life(uint64_t *start_ns, uint64_t *end_ns, int64_t delta_ns)
{
    shift(start_ns, delta_ns);
    if (!*end_ns)
        return;
    shift(end_ns, delta_ns);
    *end_ns = MAX(*end_ns, 1);
}

void profile_shift(struct profile *profile, int64_t delta_ns)
{
    VEC_FOR_EACH (process, &profile->processes)
        shift_life(&process->start_ns, &process->end_ns, delta_ns);
    VEC_FOR_EACH (thread, &profile->threads)
        shift_life(&thread->start_ns, &thread->end_ns, delta_ns);
    VEC_FOR_EACH (sample, &profile->samples)
        shift(&sample->time_ns, delta_ns);
    VEC_FOR_EACH (loss, &profile->losses)
        shift(&loss->time_ns, delta_ns);
    VEC_FOR_EACH (reading, &profile->readings)
        shift(&reading->time_ns, delta_ns);
    VEC_FOR_EACH (marker, &profile->markers) {
        marker->time_ns = (int64_t)((uint64_t)marker->time_ns + delta_ns);
        marker->stack_time_ns = (int64_t)((uint64_t)marker->stack_time_ns + delta_ns);
    }
}

static int by_time(const void *a, const void *b)
{
    const struct profile_sample *left = a, *right = b;
    return COMPARE(left->time_ns, right->time_ns);
}

void profile_sort_samples(struct profile *profile)
{
    vec_sort(&profile->samples, by_time);
}

static int by_thread_and_stack(const void *left, const void *right, void *samples)
{
    size_t i = *(const size_t *)left, j = *(const size_t *)right;
    const struct profile_sample *a = (struct profile_sample *)samples + i;
    const struct profile_sample *b = (struct profile_sample *)samples + j;
    return COMPARE(a->thread, b->thread) ?: COMPARE(a->tag, b->tag) ?: COMPARE(a->stack, b->stack) ?: COMPARE(i, j);
}

size_t *profile_order_by_stack(const struct profile *profile)
{
    size_t count = profile->samples.count, *order = alloc_zeroed(count, sizeof(*order));
    for (size_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof(*order), by_thread_and_stack, profile->samples.items);
    return order;
}

const char *profile_module_name(const struct profile *profile, uint32_t module)
{
    return basename(profile_string(profile, profile->modules.items[module].path));
}

struct profile profile_part_of(const struct profile *whole)
{
    struct profile part = *whole;
    memset(&part.samples, 0, sizeof(part.samples));
    profile_clear_events(&part);
    return part;
}

void profile_part_deinit(struct profile *part)
{
    vec_deinit(&part->samples);
}
