// speedscope's JSON: shared frames, and for each thread its samples in time order.
#include "base/json.h"
#include "export/formats.h"
#include "profile/call_tree.h"

#define WAITING_FRAME PROFILE_NONE // in the place of a shown function

enum {
    MS_PLACES = 6, // turns nanoseconds into milliseconds
    MAX_KEPT_FRAMES = 1 << 24,
};

/** A sample, by its node in the call tree. */
struct entry {
    uint64_t time_ns;
    uint64_t weight;
    uint32_t thread;
    uint32_t node;
    bool is_waiting;
};

/** A part of `paths`. */
struct path {
    uint32_t start, count;
};

struct speedscope {
    struct json json;
    const struct profile *profile;
    struct call_tree tree;
    VEC(struct entry) entries;
    struct key_set frames; // shown functions

    // A stack is written for each sample, and following its parents would miss the cache each time.
    VEC(uint32_t) paths; // rows of `frames`
    VEC(struct path) path_of_node;
};

static void speedscope_deinit(struct speedscope *speedscope)
{
    call_tree_deinit(&speedscope->tree);
    vec_deinit(&speedscope->entries);
    key_set_deinit(&speedscope->frames);
    vec_deinit(&speedscope->paths);
    vec_deinit(&speedscope->path_of_node);
}

static int by_thread_and_time(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    if (a->thread != b->thread)
        return COMPARE(a->thread, b->thread);
    return a->time_ns != b->time_ns ? COMPARE(a->time_ns, b->time_ns) : COMPARE(a->node, b->node);
}

/** Sorts the samples, and joins those that follow each other with one stack. */
static void collect_entries(struct speedscope *speedscope)
{
    __auto_type entries = &speedscope->entries;
    VEC_FOR_EACH (sample, &speedscope->profile->samples) {
        uint32_t node = speedscope->tree.node_of_stack[sample->stack];
        if (node != CALL_TREE_TOP)
            vec_push(entries, (struct entry){ sample->time_ns, sample->weight, sample->thread, node,
                                              sample->is_waiting });
    }
    vec_sort(entries, by_thread_and_time);

    size_t kept = 0;
    VEC_FOR_EACH (entry, entries) {
        struct entry *last = kept ? &entries->items[kept - 1] : NULL;
        if (last && last->thread == entry->thread && last->node == entry->node &&
            last->is_waiting == entry->is_waiting)
            last->weight += entry->weight;
        else
            entries->items[kept++] = *entry;
    }
    entries->count = kept;
}

/** Appends a stack's frames to `paths`, innermost first. */
static struct path add_path(struct speedscope *speedscope, uint32_t node)
{
    const struct call_node *nodes = speedscope->tree.nodes.items;
    size_t start = speedscope->paths.count;
    for (; node != CALL_TREE_TOP; node = nodes[node].parent)
        vec_push(&speedscope->paths, nodes[node].function);
    for (size_t i = speedscope->paths.count; i-- > start;)
        speedscope->paths.items[i] = key_set_add(&speedscope->frames, speedscope->paths.items[i]);
    return (struct path){ start, speedscope->paths.count - start };
}

static void write_stack(struct speedscope *speedscope, const struct entry *entry)
{
    struct path *kept = &speedscope->path_of_node.items[entry->node];
    struct path path = kept->count ? *kept : add_path(speedscope, entry->node);
    json_begin_array(&speedscope->json, NULL);
    for (size_t i = path.count; i--;)
        json_uint(&speedscope->json, NULL, speedscope->paths.items[path.start + i]);
    if (entry->is_waiting)
        json_uint(&speedscope->json, NULL, key_set_add(&speedscope->frames, WAITING_FRAME));
    json_end_array(&speedscope->json);

    if (speedscope->paths.count <= MAX_KEPT_FRAMES)
        *kept = path;
    else
        speedscope->paths.count = path.start;
}

static char *thread_title(const struct profile *profile, uint32_t row)
{
    const struct profile_thread *thread = &profile->threads.items[row];
    const struct profile_process *process = &profile->processes.items[thread->process];
    return alloc_format("%s (tid %u) in %s (pid %u)", profile_string(profile, thread->name),
                        thread->tid, profile_string(profile, process->name), process->pid);
}

/** Writes one of speedscope's profiles, and returns its weight. */
static uint64_t write_thread(struct speedscope *speedscope, const char *title, size_t first,
                             size_t end)
{
    struct json *json = &speedscope->json;
    const struct entry *entries = speedscope->entries.items;
    const struct profile_meta *meta = &speedscope->profile->meta;
    // Samples of an event stand for no time, so each is written as 1.
    uint64_t period_ns = meta->event ? NS_PER_MS : meta->period_ns, weight = 0;
    json_begin_object(json, NULL);
    json_string(json, "type", "sampled");
    json_string(json, "name", title);
    json_string(json, "unit", meta->event ? "none" : "milliseconds");

    json_begin_array(json, "samples");
    for (size_t i = first; i < end && !ferror(json->out); i++)
        write_stack(speedscope, &entries[i]);
    json_end_array(json);
    json_begin_array(json, "weights");
    for (size_t i = first; i < end; i++) {
        json_decimal(json, NULL, entries[i].weight * period_ns, MS_PLACES);
        weight += entries[i].weight;
    }
    json_end_array(json);

    json_uint(json, "startValue", 0);
    json_decimal(json, "endValue", weight * period_ns, MS_PLACES);
    json_end_object(json);
    return weight;
}

static void write_threads(struct speedscope *speedscope)
{
    const struct entry *entries = speedscope->entries.items;
    size_t count = speedscope->entries.count, written = 0, busiest = 0;
    uint64_t most = 0;
    json_begin_array(&speedscope->json, "profiles");
    for (size_t first = 0, end = 0; first < count; first = end, written++) {
        while (end < count && entries[end].thread == entries[first].thread)
            end++;
        SCOPED_FREE char *title = thread_title(speedscope->profile, entries[first].thread);
        uint64_t weight = write_thread(speedscope, title, first, end);
        busiest = weight > most ? written : busiest;
        most = MAX(most, weight);
    }
    if (!count) // The viewer refuses a file without any.
        write_thread(speedscope, "(no samples)", 0, 0);
    json_end_array(&speedscope->json);
    json_uint(&speedscope->json, "activeProfileIndex", busiest);
}

static void write_frames(struct speedscope *speedscope)
{
    struct json *json = &speedscope->json;
    json_begin_object(json, "shared");
    json_begin_array(json, "frames");
    VEC_FOR_EACH (id, &speedscope->frames.keys) {
        struct shown_function function = { WAITING_FRAME_NAME, .module_name = "", .file = "" };
        if (*id != WAITING_FRAME)
            function = shown_function(speedscope->profile, *id);
        json_begin_object(json, NULL);
        json_string(json, "name", function.name);
        if (*function.file || *function.module_name) // The viewer colours frames by their files.
            json_string(json, "file", *function.file ? function.file : function.module_name);
        if (*function.file && function.line)
            json_uint(json, "line", function.line);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

void speedscope_write(FILE *out, const struct profile *profile,
                      const struct export_options *options)
{
    SCOPED_DEINIT(stack_weights) struct stack_weights weights = stack_weights_of(profile);
    struct call_tree_options view = { .is_script_view = options->is_script_view };
    SCOPED_DEINIT(speedscope)
    struct speedscope speedscope = {
        .json.out = out,
        .profile = profile,
        .tree = call_tree_of(profile, &weights, view),
    };
    collect_entries(&speedscope);
    vec_resize(&speedscope.path_of_node, speedscope.tree.nodes.count);

    struct json *json = &speedscope.json;
    json_begin_object(json, NULL);
    json_string(json, "$schema", "https://www.speedscope.app/file-format-schema.json");
    json_string(json, "exporter", "cairn@" CAIRN_VERSION);
    json_string(json, "name", profile_string(profile, profile->meta.command));
    write_threads(&speedscope);
    write_frames(&speedscope);
    json_end_object(json);
}
