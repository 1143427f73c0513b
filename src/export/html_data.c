// The data of the HTML page. page/data.js says what each key holds.
#include "base/json.h"
#include "export/html.h"
#include "profile/call_tree.h"
#include "profile/compare.h"
#include "profile/markers.h"
#include "profile/quality.h"

enum { FUNCTIONS_PER_FAULT = 5, MAX_FAULTS = 30 };

/** A recording on the page. */
struct part {
    const struct profile *profile;
    struct stack_weights weights;
    struct call_tree tree;
    size_t first_frame; // the page's frames are the nodes of all trees, which share their top
};

static struct part part_of(const struct profile *profile, const uint32_t *ids, size_t first_frame)
{
    struct part part = { profile, stack_weights_of(profile), .first_frame = first_frame };
    SCOPED_FREE bool *is_guessed = quality_guessed_nodes(profile, &part.weights);
    struct call_tree_options shape = { .stand_in = ids, .is_guessed = is_guessed };
    part.tree = call_tree_of(profile, &part.weights, shape);
    return part;
}

static void part_deinit(struct part *part)
{
    stack_weights_deinit(&part->weights);
    call_tree_deinit(&part->tree);
}

static size_t frame_of(const struct part *part, uint32_t node)
{
    return node == CALL_TREE_TOP ? 0 : part->first_frame + node - 1;
}

static void write_function(struct json *json, const struct shown_function *function)
{
    json_begin_object(json, NULL);
    json_string(json, "name", function->name);
    json_string(json, "module", function->module_name);
    json_string(json, "file", function->file);
    json_uint(json, "line", function->line);
    json_string(json, "kind", shown_function_kind(function));
    json_string(json, "category", function->category);
    json_bool(json, "is_root", function->is_root);
    json_end_object(json);
}

static void write_frames(struct json *json, const struct part *parts, size_t count)
{
    enum { PARENT, FUNCTION, GUESSED, COLUMN_COUNT };
    static const char *const keys[COLUMN_COUNT] = { "parent", "func", "guessed" };
    json_begin_object(json, "frames");
    for (size_t column = 0; column < COLUMN_COUNT; column++) {
        json_begin_array(json, keys[column]);
        json_uint(json, NULL, 0);
        for (const struct part *part = parts; part < parts + count; part++) {
            for (uint32_t i = CALL_TREE_TOP + 1; i < part->tree.nodes.count; i++) {
                const struct call_node *node = &part->tree.nodes.items[i];
                uint64_t values[COLUMN_COUNT] = {
                    [PARENT] = frame_of(part, i) - frame_of(part, node->parent),
                    [FUNCTION] = node->function & ~CALL_GUESSED,
                    [GUESSED] = (node->function & CALL_GUESSED) != 0,
                };
                json_uint(json, NULL, values[column]);
            }
        }
        json_end_array(json);
    }
    json_end_object(json);
}

static void write_samples(struct json *json, const struct part *part)
{
    enum { TIME, THREAD, FRAME, WEIGHT, COLUMN_COUNT };
    static const char *const keys[COLUMN_COUNT] = { "time", "thread", "frame", "weight" };
    json_begin_object(json, "samples");
    for (size_t column = 0; column < COLUMN_COUNT; column++) {
        json_begin_array(json, keys[column]);
        int64_t last_us = 0;
        VEC_FOR_EACH (sample, &part->profile->samples) {
            int64_t time_us = (int64_t)(sample->time_ns / NS_PER_US);
            int64_t values[COLUMN_COUNT] = {
                [TIME] = time_us - last_us,
                [THREAD] = sample->thread,
                [FRAME] = (int64_t)frame_of(part, part->tree.node_of_stack[sample->stack]),
                [WEIGHT] = sample->is_waiting ? -(int64_t)sample->weight : sample->weight,
            };
            json_int(json, NULL, values[column]);
            last_us = time_us;
        }
        json_end_array(json);
    }
    json_end_object(json);
}

static void write_threads(struct json *json, const struct profile *profile)
{
    json_begin_array(json, "threads");
    VEC_FOR_EACH (thread, &profile->threads) {
        const struct profile_process *process = &profile->processes.items[thread->process];
        json_begin_object(json, NULL);
        json_string(json, "name", profile_string(profile, thread->name));
        json_uint(json, "tid", thread->tid);
        json_string(json, "process", profile_string(profile, process->name));
        json_uint(json, "pid", process->pid);
        json_end_object(json);
    }
    json_end_array(json);
}

/** A marker that lacks its start or its end reaches to that end of the recording. */
static void write_markers(struct json *json, const struct profile *profile)
{
    json_begin_array(json, "markers");
    VEC_FOR_EACH (marker, &profile->markers) {
        uint64_t start_ns = marker->phase == MARKER_END ? 0 : MAX(marker->time_ns, 0);
        uint64_t end_ns = MAX(marker_end_ns(marker), 0);
        if (marker->phase == MARKER_START)
            end_ns = MAX(end_ns, profile->meta.duration_ns);
        json_begin_object(json, NULL);
        json_string(json, "name", profile_string(profile, marker_type(profile, marker)->name));
        json_string(json, "text", profile_marker_text(profile, marker->text));
        json_uint(json, "thread", marker->thread);
        json_uint(json, "start", start_ns / NS_PER_US);
        json_uint(json, "end", end_ns / NS_PER_US);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_fault_group(struct json *json, const struct profile *profile,
                              const struct fault *faults, size_t count)
{
    bool has_module = faults->module != PROFILE_NONE;
    json_begin_object(json, NULL);
    json_string(json, "kind", fault_kind(faults));
    json_string(json, "module", has_module ? profile_module_name(profile, faults->module) : "");
    json_uint(json, "count", faults->group_weight);
    json_string(json, "reason", fault_reason(faults));
    json_string(json, "remedy", fault_remedy(profile, faults));
    json_begin_array(json, "functions");
    for (size_t i = 0; i < MIN(count, FUNCTIONS_PER_FAULT); i++) {
        json_begin_object(json, NULL);
        json_string(json, "name", shown_function(profile, faults[i].function).name);
        json_uint(json, "count", faults[i].weight);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

static void write_quality(struct json *json, const struct part *part)
{
    SCOPED_DEINIT(quality) struct quality quality = quality_of(part->profile, &part->weights);
    json_uint(json, "total", quality.samples);
    json_uint(json, "vouched", quality.vouched);
    quality_write(json, &quality);

    json_begin_array(json, "faults");
    for (size_t first = 0, groups = 0; first < quality.faults.count && groups++ < MAX_FAULTS;) {
        size_t end = quality_group_end(&quality, first);
        write_fault_group(json, part->profile, &quality.faults.items[first], end - first);
        first = end;
    }
    json_end_array(json);
}

static void write_recording(struct json *json, const struct part *part)
{
    const struct profile *profile = part->profile;
    json_begin_object(json, NULL);
    json_string(json, "command", profile_string(profile, profile->meta.command));
    json_string(json, "engine", profile_string(profile, profile->meta.engine));
    json_string(json, "filter", profile_string(profile, profile->meta.filter));
    json_string(json, "event", profile_string(profile, profile->meta.event));
    json_bool(json, "is_wall", profile->meta.mode == PROFILE_MODE_WALL);
    json_bool(json, "has_times", profile_has_times(profile));
    json_decimal(json, "period", profile->meta.period_ns, 3);
    json_uint(json, "duration", profile->meta.duration_ns / NS_PER_US + 1);
    write_quality(json, part);
    quality_write_notes(json, profile);
    write_threads(json, profile);
    write_markers(json, profile);
    write_samples(json, part);
    json_end_object(json);
}

static void write_parts(struct json *json, const struct part *parts, size_t count)
{
    write_frames(json, parts, count);
    json_begin_array(json, "recordings");
    for (size_t i = 0; i < count; i++)
        write_recording(json, &parts[i]);
    json_end_array(json);
}

static void write_profile(struct json *json, const struct profile *profile)
{
    json_begin_array(json, "functions");
    for (uint32_t i = 0; i < shown_function_count(profile); i++) {
        struct shown_function function = shown_function(profile, i);
        write_function(json, &function);
    }
    json_end_array(json);
    SCOPED_DEINIT(part) struct part part = part_of(profile, NULL, 1);
    write_parts(json, &part, 1);
}

static void write_changes(struct json *json, struct comparison comparison, bool is_script_view)
{
    comparison.options.is_script_view = is_script_view;
    SCOPED_DEINIT(changes) struct changes changes = changes_of(&comparison);
    json_begin_object(json, is_script_view ? "script" : "all");
    json_real(json, "factor", changes.factor);
    json_begin_array(json, "runs");
    for (enum side side = 0; side < SIDE_COUNT; side++)
        json_uint(json, NULL, changes.runs[side]);
    json_end_array(json);
    json_uint(json, "slower", changes_count(&changes, VERDICT_SLOWER));
    json_uint(json, "faster", changes_count(&changes, VERDICT_FASTER));
    json_begin_array(json, "rows");
    VEC_FOR_EACH (row, &changes.rows) {
        json_begin_object(json, NULL);
        json_uint(json, "func", row->function);
        function_change_write(json, row);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

static void write_comparison(struct json *json, const struct comparison *comparison)
{
    json_begin_array(json, "functions");
    VEC_FOR_EACH (function, &comparison->matching.functions)
        write_function(json, &function->shown);
    json_end_array(json);

    struct part parts[SIDE_COUNT];
    for (size_t side = 0, first_frame = 1; side < SIDE_COUNT; side++) {
        parts[side] =
            part_of(comparison->profiles[side], comparison->matching.ids[side], first_frame);
        first_frame += parts[side].tree.nodes.count - 1;
    }
    write_parts(json, parts, SIDE_COUNT);
    for (enum side side = 0; side < SIDE_COUNT; side++)
        part_deinit(&parts[side]);

    json_begin_object(json, "changes");
    write_changes(json, *comparison, false);
    write_changes(json, *comparison, true);
    json_end_object(json);
}

void html_write_data(FILE *out, const struct profile *profile, const struct export_options *options)
{
    struct json json = { .out = out };
    json_begin_object(&json, NULL);
    json_bool(&json, "starts_in_script_view", options->is_script_view);
    if (options->comparison)
        write_comparison(&json, options->comparison);
    else
        write_profile(&json, profile);
    json_end_object(&json);
}
