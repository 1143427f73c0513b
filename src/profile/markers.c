// Sorting markers, and pairing starts with ends.
#include "profile/markers.h"

#include "base/key_set.h"

/** An end that has been joined to its start. */
#define PHASE_JOINED MARKER_PHASE_COUNT

/** At one time, ends come first: an interval may begin just as the one before it ends. */
static int compare_markers(const void *left, const void *right)
{
    const struct profile_marker *a = left, *b = right;
    return a->time_ns != b->time_ns ? COMPARE(a->time_ns, b->time_ns) : COMPARE(b->phase, a->phase);
}

static int compare_readings(const void *left, const void *right)
{
    const struct profile_reading *a = left, *b = right;
    return COMPARE(a->time_ns, b->time_ns);
}

static text_id join_texts(struct profile *profile, text_id first, text_id second)
{
    const char *a = profile_marker_text(profile, first), *b = profile_marker_text(profile, second);
    if (!*a || !*b || !strcmp(a, b))
        return *a ? first : second;
    SCOPED_FREE char *both = alloc_format("%s; %s", a, b);
    return profile_add_marker_text(profile, both);
}

/** Where both have a key, the end has the last word. */
static void join_fields(struct profile *profile, struct profile_marker *start,
                        const struct profile_marker *end)
{
    struct profile_marker_type type = *marker_type(profile, start);
    const struct profile_marker_type *added = marker_type(profile, end);
    type.category = type.category ?: added->category;
    type.schema = type.schema ?: added->schema;

    union profile_value values[MARKER_MAX_FIELDS];
    for (uint32_t i = 0; i < type.field_count; i++)
        values[i] = profile->marker_values.items[start->first_value + i];
    for (uint32_t i = 0; i < added->field_count; i++) {
        uint32_t slot = 0;
        while (slot < type.field_count && type.fields[slot].key != added->fields[i].key)
            slot++;
        if (slot == MARKER_MAX_FIELDS)
            continue;
        type.fields[slot] = added->fields[i];
        type.field_count += slot == type.field_count;
        values[slot] = profile->marker_values.items[end->first_value + i];
    }

    start->type = profile_intern_marker_type(profile, &type);
    start->first_value = profile->marker_values.count;
    for (uint32_t i = 0; i < type.field_count; i++)
        vec_push(&profile->marker_values, values[i]);
}

static void join(struct profile *profile, struct profile_marker *start, struct profile_marker *end)
{
    start->phase = MARKER_INTERVAL;
    start->duration_ns = (uint64_t)end->time_ns - start->time_ns;
    start->text = join_texts(profile, start->text, end->text);
    if (start->stack == PROFILE_NONE) {
        start->stack = end->stack;
        start->stack_tid = end->stack_tid;
        start->stack_time_ns = end->stack_time_ns;
    }
    join_fields(profile, start, end);
    end->phase = PHASE_JOINED;
}

/** Whether @p next is the partner of @p waiting. An end waits only for a start at its own time. */
static bool completes(const struct profile_marker *waiting, const struct profile_marker *next)
{
    return waiting->phase != next->phase &&
           (next->phase == MARKER_END || waiting->time_ns == next->time_ns);
}

static void pair_markers(struct profile *profile)
{
    // For each thread and name, the markers that wait for a partner form a stack.
    SCOPED_DEINIT(key_set) struct key_set keys = { 0 };
    SCOPED_VEC VEC(struct profile_marker *) tops = { 0 };
    SCOPED_FREE struct profile_marker **below =
        alloc_zeroed(profile->markers.count, sizeof(*below));

    VEC_FOR_EACH (marker, &profile->markers) {
        if (marker->phase != MARKER_START && marker->phase != MARKER_END)
            continue;
        uint32_t key =
            key_set_add(&keys, key_pair(marker->thread, marker_type(profile, marker)->name));
        vec_resize(&tops, keys.keys.count);
        struct profile_marker *top = tops.items[key];
        if (!top || !completes(top, marker)) {
            below[marker - profile->markers.items] = top;
            tops.items[key] = marker;
            continue;
        }
        tops.items[key] = below[top - profile->markers.items];
        bool is_end = marker->phase == MARKER_END;
        join(profile, is_end ? top : marker, is_end ? marker : top);
    }
    vec_keep_if(&profile->markers, marker, marker->phase != PHASE_JOINED);
}

void markers_arrange(struct profile *profile)
{
    vec_sort(&profile->readings, compare_readings);
    vec_sort(&profile->markers, compare_markers);
    pair_markers(profile);
}
