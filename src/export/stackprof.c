// The data of Ruby's stackprof, as the JSON that its command reads. A frame's id is its shown
// function plus one.
#include "base/json.h"
#include "base/search.h"
#include "export/formats.h"
#include "profile/call_tree.h"
#include "profile/lines.h"

#define NO_FILE "<cfunc>" // what stackprof has for a method that is written in C
#define OUTSIDE_NAME "(native code)"
#define GC_CATEGORY "GC"

enum { MAX_TIMED_SAMPLES = 1 << 26 }; // a few bytes of a recording can claim any weight

struct edge {
    uint32_t caller, callee;
    uint64_t weight;
};

struct exporter {
    struct json json;
    const struct profile *profile;
    struct call_tree tree;
    struct line_weights lines;
    VEC(struct edge) edges; // by caller
    uint32_t outside;       // stands for the samples that have no frame in the script view
    uint32_t waiting;       // stands above the waiting samples, which leaves them their self time
};

static int compare_edges(const void *left, const void *right)
{
    const struct edge *a = left, *b = right;
    return COMPARE(key_pair(a->caller, a->callee), key_pair(b->caller, b->callee));
}

static void find_edges(struct exporter *exporter)
{
    SCOPED_DEINIT(key_set) struct key_set keys = { 0 };
    VEC_FOR_EACH (node, &exporter->tree.nodes) {
        uint64_t weight = node->depth < 2 ? node->total_waiting : node->total;
        if (!node->depth || !weight)
            continue;
        uint32_t caller =
            node->depth < 2 ? exporter->waiting : exporter->tree.nodes.items[node->parent].function;
        uint32_t row = key_set_add(&keys, key_pair(caller, node->function));
        vec_resize(&exporter->edges, keys.keys.count);
        struct edge *edge = &exporter->edges.items[row];
        *edge = (struct edge){ caller, node->function, edge->weight + weight };
    }
    uint64_t outside = exporter->tree.nodes.items[CALL_TREE_TOP].self_waiting;
    if (outside)
        vec_push(&exporter->edges, (struct edge){ exporter->waiting, exporter->outside, outside });
    vec_sort(&exporter->edges, compare_edges);
}

static uint64_t gc_weight(const struct exporter *exporter)
{
    const struct call_node *nodes = exporter->tree.nodes.items;
    SCOPED_FREE bool *is_in_gc = alloc_zeroed(exporter->tree.nodes.count, sizeof(bool));
    uint64_t weight = 0;
    for (size_t i = CALL_TREE_TOP + 1; i < exporter->tree.nodes.count; i++) {
        const char *category = shown_function(exporter->profile, nodes[i].function).category;
        is_in_gc[i] = is_in_gc[nodes[i].parent] || !strcmp(category, GC_CATEGORY);
        weight += is_in_gc[i] ? nodes[i].self : 0;
    }
    return weight;
}

/** A number as the key of an object. */
struct number_key {
    char text[sizeof("4294967295")];
};

static struct number_key key_for(uint32_t number)
{
    struct number_key key;
    snprintf(key.text, sizeof(key.text), "%u", number);
    return key;
}

static void write_edges(struct exporter *exporter, uint32_t function)
{
    const struct edge *edges = exporter->edges.items;
    size_t first = COUNT_LEADING(edge, edges, exporter->edges.count, edge->caller < function);
    size_t end = COUNT_LEADING(edge, edges, exporter->edges.count, edge->caller <= function);
    if (first == end)
        return;
    json_begin_object(&exporter->json, "edges");
    for (size_t i = first; i < end; i++)
        json_uint(&exporter->json, key_for(edges[i].callee + 1).text, edges[i].weight);
    json_end_object(&exporter->json);
}

/** stackprof fails on an empty list of lines, and looks for them in the file of the function. */
static void write_lines(struct exporter *exporter, uint32_t function)
{
    struct json *json = &exporter->json;
    size_t count;
    const struct line_weight *lines = line_weights_find(&exporter->lines, function, &count);
    bool has_begun = false;
    for (size_t i = 0; i < count; i++) {
        if (!lines[i].line || !lines[i].file ||
            lines[i].file != exporter->profile->functions.items[function].file)
            continue;
        if (!has_begun)
            json_begin_object(json, "lines");
        has_begun = true;
        json_begin_array(json, key_for(lines[i].line).text);
        json_uint(json, NULL, lines[i].total);
        json_uint(json, NULL, lines[i].self);
        json_end_array(json);
    }
    if (has_begun)
        json_end_object(json);
}

static void write_frame(struct exporter *exporter, struct shown_function function,
                        struct function_weight weight)
{
    struct json *json = &exporter->json;
    json_begin_object(json, key_for(weight.function + 1).text);
    json_string(json, "name", function.name);
    json_string(json, "file", *function.file ? function.file : NO_FILE);
    if (function.line)
        json_uint(json, "line", function.line);
    json_uint(json, "total_samples", weight.total);
    json_uint(json, "samples", weight.self);
    write_edges(exporter, weight.function);
    write_lines(exporter, weight.function);
    json_end_object(json);
}

static void write_frames(struct exporter *exporter)
{
    SCOPED_DEINIT(function_weights)
    struct function_weights functions = function_weights_of(exporter->profile, &exporter->tree);
    json_begin_object(&exporter->json, "frames");
    VEC_FOR_EACH (row, &functions.rows)
        write_frame(exporter, shown_function(exporter->profile, row->function), *row);
    uint64_t outside = exporter->tree.nodes.items[CALL_TREE_TOP].self;
    if (outside)
        write_frame(
            exporter, (struct shown_function){ .name = OUTSIDE_NAME, .file = "" },
            (struct function_weight){ exporter->outside, .self = outside, .total = outside });
    uint64_t waiting = exporter->tree.nodes.items[CALL_TREE_TOP].total_waiting;
    if (waiting)
        write_frame(exporter, (struct shown_function){ .name = WAITING_FRAME_NAME, .file = "" },
                    (struct function_weight){ exporter->waiting, .total = waiting });
    json_end_object(&exporter->json);
}

/** Writes the depth, the frames from the root, and how often the stack came in a row. */
static void write_run(struct exporter *exporter, uint32_t leaf, bool is_waiting, uint64_t weight)
{
    const struct call_node *nodes = exporter->tree.nodes.items;
    SCOPED_VEC VEC(uint32_t) path = { 0 };
    for (uint32_t node = leaf; node != CALL_TREE_TOP; node = nodes[node].parent)
        vec_push(&path, nodes[node].function);
    if (!path.count)
        vec_push(&path, exporter->outside);
    if (is_waiting)
        vec_push(&path, exporter->waiting);

    json_uint(&exporter->json, NULL, path.count);
    for (size_t i = path.count; i--;)
        json_uint(&exporter->json, NULL, path.items[i] + 1);
    json_uint(&exporter->json, NULL, weight);
}

static void write_raw(struct exporter *exporter)
{
    const struct profile_sample *samples = exporter->profile->samples.items;
    const uint32_t *nodes = exporter->tree.node_of_stack;
    size_t count = exporter->profile->samples.count;
    json_begin_array(&exporter->json, "raw");
    for (size_t i = 0; i < count;) {
        uint32_t leaf = nodes[samples[i].stack];
        bool is_waiting = samples[i].is_waiting;
        uint64_t weight = 0;
        for (; i < count && nodes[samples[i].stack] == leaf && samples[i].is_waiting == is_waiting;
             i++)
            weight += samples[i].weight;
        write_run(exporter, leaf, is_waiting, weight);
    }
    json_end_array(&exporter->json);
}

static uint64_t interval_us(const struct profile *profile)
{
    return (profile->meta.period_ns + NS_PER_US / 2) / NS_PER_US;
}

/** Viewers weigh each sample by its delta. Threads run side by side, so that is not real time. */
static void write_deltas(struct exporter *exporter, uint64_t count)
{
    json_begin_array(&exporter->json, "raw_timestamp_deltas");
    for (uint64_t i = 0; i < count; i++)
        json_uint(&exporter->json, NULL, interval_us(exporter->profile));
    json_end_array(&exporter->json);
}

static void write_totals(struct exporter *exporter)
{
    const struct profile *profile = exporter->profile;
    uint64_t lost = profile_lost_weight(profile);
    json_decimal(&exporter->json, "version", 12, 1);
    json_string(&exporter->json, "mode", profile_mode_name(profile->meta.mode));
    json_uint(&exporter->json, "interval", interval_us(profile));
    json_uint(&exporter->json, "samples", exporter->tree.nodes.items[CALL_TREE_TOP].total);
    json_uint(&exporter->json, "gc_samples", gc_weight(exporter));
    json_uint(&exporter->json, "missed_samples", lost);
}

void stackprof_write(FILE *out, const struct profile *profile, const struct export_options *options)
{
    SCOPED_DEINIT(stack_weights) struct stack_weights weights = stack_weights_of(profile);
    bool is_script_view =
        options->is_script_view || stack_weights_reach(&weights, profile, FUNCTION_SCRIPT);
    struct exporter exporter = {
        .json = { .out = out },
        .profile = profile,
        .tree = call_tree_of(profile, &weights,
                             (struct call_tree_options){ .is_script_view = is_script_view }),
        .lines = line_weights_of(profile, &weights, is_script_view),
        .outside = shown_function_count(profile),
        .waiting = shown_function_count(profile) + 1,
    };
    find_edges(&exporter);

    json_begin_object(&exporter.json, NULL);
    write_totals(&exporter);
    write_frames(&exporter);
    write_raw(&exporter);
    if (weights.sum <= MAX_TIMED_SAMPLES)
        write_deltas(&exporter, weights.sum);
    json_end_object(&exporter.json);

    call_tree_deinit(&exporter.tree);
    line_weights_deinit(&exporter.lines);
    vec_deinit(&exporter.edges);
}
