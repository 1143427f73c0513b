// Each part is moved to its time and its weights to the shortest period, and then it is copied.
#include "profile/merge.h"

#include "profile/copier.h"
#include "profile/markers.h"

enum { MAX_PERIOD_RATIO = 1 << 20 };

void merger_deinit(struct merger *merger)
{
    profile_release(&merger->profile);
    key_set_deinit(&merger->processes.keys);
    vec_deinit(&merger->processes.rows);
    key_set_deinit(&merger->threads.keys);
    vec_deinit(&merger->threads.rows);
    key_set_deinit(&merger->foreign_sources);
}

static struct cairn_error *check_fit(const struct profile *earlier, const struct profile *added)
{
    const struct profile_meta *all = &earlier->meta, *part = &added->meta;
    if (strcmp(profile_counted(earlier), profile_counted(added)))
        return error_create("it has samples of %s and those before it of %s, which do not add up",
                            profile_counted(added), profile_counted(earlier));
    if (all->mode != part->mode)
        return error_create("it was recorded with --mode %s and those before it with --mode %s, "
                            "which do not add up: name recordings of one mode, or narrow the time",
                            profile_mode_name(part->mode), profile_mode_name(all->mode));
    uint64_t shorter = MIN(all->period_ns, part->period_ns);
    uint64_t longer = MAX(all->period_ns, part->period_ns);
    if (shorter != longer && (!shorter || longer / shorter > MAX_PERIOD_RATIO))
        return error_create("its samples and those before it have no common unit of time");
    return NULL;
}

/** What rounding takes from one weight goes to the next of its stack, whose time thus stays. */
static void shorten_period(struct profile *profile, uint64_t period_ns)
{
    if (period_ns == profile->meta.period_ns)
        return;
    double factor = (double)profile->meta.period_ns / (double)period_ns, rest = 0.5;
    SCOPED_FREE size_t *order = profile_order_by_stack(profile);
    for (size_t i = 0; i < profile->samples.count; i++) {
        struct profile_sample *sample = &profile->samples.items[order[i]];
        double weight = MIN(sample->weight * factor + rest, UINT32_MAX);
        sample->weight = (uint32_t)weight;
        rest = weight - sample->weight;
    }
    VEC_FOR_EACH (loss, &profile->losses)
        loss->weight = (uint64_t)MIN((double)loss->weight * factor, (double)INT64_MAX);
    profile->meta.period_ns = period_ns;
}

static void begin_at(struct profile *profile, uint64_t start_unix_ns)
{
    // An import of collapsed stacks does not know its time.
    uint64_t delta_ns =
        profile->meta.start_unix_ns ? profile->meta.start_unix_ns - start_unix_ns : 0;
    if (delta_ns)
        profile_shift(profile, (int64_t)delta_ns);
    profile->meta.start_unix_ns = start_unix_ns;
    profile->meta.duration_ns += delta_ns;
}

static void join_meta(struct merger *merger, struct profile *part, struct profile_meta added)
{
    struct profile *all = merger->profile;
    struct profile_meta *meta = &all->meta;
    merger->has_mixed_rates |= meta->period_ns != added.period_ns;
    uint64_t period_ns = MIN(meta->period_ns, added.period_ns);
    shorten_period(all, period_ns);
    shorten_period(part, period_ns);

    uint64_t start_ns =
        MIN(meta->start_unix_ns ?: added.start_unix_ns, added.start_unix_ns ?: meta->start_unix_ns);
    begin_at(all, start_ns);
    begin_at(part, start_ns);
    meta->duration_ns = MAX(meta->duration_ns, part->meta.duration_ns);

    if (meta->engine != added.engine)
        meta->engine = profile_intern_string(all, "mixed");
    if (meta->command != added.command)
        meta->command = profile_intern_string(all, "several recordings");
    meta->boot_id = meta->boot_id == added.boot_id ? meta->boot_id : 0;
    meta->host = meta->host == added.host ? meta->host : 0;
    meta->service = meta->service == added.service ? meta->service : 0;
}

/** The place of the row that a task with this key has had so far. */
static uint32_t *open_row(struct open_tasks *tasks, uint64_t key)
{
    uint32_t position = key_set_add(&tasks->keys, key);
    if (position == tasks->rows.count)
        vec_push(&tasks->rows, PROFILE_NONE);
    return &tasks->rows.items[position];
}

/** A part's times, which have been moved already. */
struct stretch {
    uint64_t start_ns, end_ns;
    uint64_t machine; // a hash of its host and boot
};

static void add_process(struct merger *merger, struct copier *copier, const struct stretch *stretch,
                        uint32_t process)
{
    const struct profile_process *added = &copier->from->processes.items[process];
    uint64_t names =
        key_pair(copier_string(copier, added->name), copier_string(copier, added->container));
    uint32_t *row = open_row(&merger->processes,
                             hash_combine(hash_combine(stretch->machine, added->pid), names));
    if (*row == PROFILE_NONE || added->start_ns > stretch->start_ns)
        *row = copier_process(copier, process);
    row_map_add(&copier->processes, process, *row);
    uint64_t *end_ns = &copier->to->processes.items[*row].end_ns;
    *end_ns = added->end_ns ?: MAX(*end_ns, stretch->end_ns);
    if (added->end_ns)
        *row = PROFILE_NONE;
}

static void add_thread(struct merger *merger, struct copier *copier, const struct stretch *stretch,
                       uint32_t thread)
{
    const struct profile_thread *added = &copier->from->threads.items[thread];
    uint32_t *row =
        open_row(&merger->threads, key_pair(copier_process(copier, added->process), added->tid));
    if (*row == PROFILE_NONE || added->start_ns > stretch->start_ns)
        *row = copier_thread(copier, thread);
    struct profile_thread *copy =
        &copier->to->threads.items[row_map_add(&copier->threads, thread, *row)];
    copy->name = copier_string(copier, added->name);
    copy->end_ns = added->end_ns ?: MAX(copy->end_ns, stretch->end_ns);
    if (added->end_ns)
        *row = PROFILE_NONE;
}

static uint32_t copy_marker_type(const struct copier *copier, struct profile_marker_type type)
{
    type.name = copier_string(copier, type.name);
    type.category = copier_string(copier, type.category);
    type.schema = copier_string(copier, type.schema);
    for (uint32_t i = 0; i < type.field_count; i++) {
        type.fields[i].key = copier_string(copier, type.fields[i].key);
        type.fields[i].label = copier_string(copier, type.fields[i].label);
    }
    return profile_intern_marker_type(copier->to, &type);
}

static void add_marker(struct copier *copier, struct profile_marker marker)
{
    const struct profile *from = copier->from;
    struct profile *to = copier->to;
    const struct profile_marker_type *type = marker_type(from, &marker);
    for (uint32_t i = 0; i < type->field_count; i++) {
        union profile_value value = from->marker_values.items[marker.first_value + i];
        if (type->fields[i].format == MARKER_TEXT)
            value.text = profile_add_marker_text(to, profile_marker_text(from, value.text));
        vec_push(&to->marker_values, value);
    }
    marker.first_value = to->marker_values.count - type->field_count;
    marker.type = copy_marker_type(copier, *type);
    marker.thread = copier_thread(copier, marker.thread);
    marker.text = profile_add_marker_text(to, profile_marker_text(from, marker.text));
    marker.stack = copier_stack(copier, marker.stack);
    vec_push(&to->markers, marker);
}

static void add_reading(struct copier *copier, struct profile_reading reading)
{
    const struct profile_counter *counter = &copier->from->counters.items[reading.counter];
    struct profile_counter copy = { copier_process(copier, counter->process),
                                    copier_string(copier, counter->name),
                                    copier_string(copier, counter->category),
                                    copier_string(copier, counter->unit) };
    reading.counter = profile_intern_counter(copier->to, &copy);
    vec_push(&copier->to->readings, reading);
}

static void add_events(struct copier *copier, struct profile *part)
{
    VEC_FOR_EACH (sample, &part->samples) {
        copier_adopt_sample(copier, sample);
        vec_push(&copier->to->samples, *sample);
    }
    VEC_FOR_EACH (loss, &part->losses)
        vec_push(&copier->to->losses, *loss);
    VEC_FOR_EACH (marker, &part->markers)
        add_marker(copier, *marker);
    VEC_FOR_EACH (reading, &part->readings)
        add_reading(copier, *reading);
}

struct cairn_error *merger_add(struct merger *merger, struct profile *part)
{
    struct cairn_error *err = merger->profile ? check_fit(merger->profile, part) : NULL;
    if (err)
        return err;
    struct profile *all = merger->profile ?: profile_create();
    SCOPED_DEINIT(copier) struct copier copier = { .from = part, .to = all };
    struct profile_meta added = copier_meta(&copier);
    if (!merger->profile)
        all->meta = added;
    merger->profile = all;
    join_meta(merger, part, added);

    struct stretch stretch = { part->meta.duration_ns - added.duration_ns, part->meta.duration_ns,
                               hash_combine(0, key_pair(added.host, added.boot_id)) };
    for (uint32_t process = 0; process < part->processes.count; process++)
        add_process(merger, &copier, &stretch, process);
    for (uint32_t thread = 0; thread < part->threads.count; thread++)
        add_thread(merger, &copier, &stretch, thread);
    add_events(&copier, part);

    VEC_FOR_EACH (note, &part->notes)
        profile_add_note(all, "%s", profile_string(part, *note));
    VEC_FOR_EACH (path, &part->foreign_sources) {
        string_id copy = copier_string(&copier, *path);
        if (key_set_add(&merger->foreign_sources, copy) == all->foreign_sources.count)
            vec_push(&all->foreign_sources, copy);
    }
    return NULL;
}

struct profile *merger_finish(struct merger *merger)
{
    struct profile *all = TAKE(merger->profile);
    if (!all)
        return NULL;
    VEC_FOR_EACH (row, &merger->processes.rows)
        if (*row != PROFILE_NONE && all->processes.items[*row].end_ns == all->meta.duration_ns)
            all->processes.items[*row].end_ns = 0;
    VEC_FOR_EACH (row, &merger->threads.rows)
        if (*row != PROFILE_NONE && all->threads.items[*row].end_ns == all->meta.duration_ns)
            all->threads.items[*row].end_ns = 0;
    profile_sort_samples(all);
    markers_arrange(all);
    if (merger->has_mixed_rates)
        profile_add_note(all, "The recordings have different rates. A sample at a lower rate "
                              "counts as several at the highest, so that times add up.");
    return all;
}
