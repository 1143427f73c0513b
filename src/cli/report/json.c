// The report for programs. docs/reports.md lists the keys; they are only ever added to.
#include "base/json.h"
#include "cli/report/views.h"
#include "profile/source_file.h"

static void write_function(struct json *json, const struct report *report, uint32_t id)
{
    struct shown_function function = shown_function(report->profile, id);
    json_string(json, "name", function.name);
    json_string_unless_empty(json, "module", function.module_name);
}

static void write_faults(struct json *json, const struct report *report)
{
    json_begin_array(json, "faults");
    VEC_FOR_EACH (fault, &report->quality.faults) {
        json_begin_object(json, NULL);
        json_string(json, "kind", fault_kind(fault));
        json_string(json, "cause",
                    fault_is_guess(fault) ? trust_name(fault->guess) : walk_end_name(fault->end));
        write_function(json, report, fault->function);
        json_uint(json, "count", fault->weight);
        json_string(json, "reason", fault_reason(fault));
        json_string(json, "remedy", fault_remedy(report->profile, fault));
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_threads(struct json *json, const struct report *report)
{
    const struct profile *profile = report->profile;
    json_begin_array(json, "threads");
    for (size_t i = 0; i < profile->threads.count; i++) {
        if (!report->thread_weights[i])
            continue;
        const struct profile_thread *thread = &profile->threads.items[i];
        const struct profile_process *process = &profile->processes.items[thread->process];
        json_begin_object(json, NULL);
        json_uint(json, "pid", process->pid);
        json_string(json, "process", profile_string(profile, process->name));
        if (process->container)
            json_string(json, "container", profile_string(profile, process->container));
        json_uint(json, "tid", thread->tid);
        json_string(json, "name", profile_string(profile, thread->name));
        json_uint(json, "samples", report->thread_weights[i]);
        json_uint(json, "waiting", report->thread_waits[i]);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_functions(struct json *json, const struct report *report, size_t limit)
{
    json_begin_array(json, "functions");
    for (size_t i = 0; i < MIN(report->functions.rows.count, limit); i++) {
        const struct function_weight *row = &report->functions.rows.items[i];
        struct shown_function function = shown_function(report->profile, row->function);
        json_begin_object(json, NULL);
        write_function(json, report, row->function);
        json_uint(json, "self", row->self);
        json_uint(json, "total", row->total);
        json_uint(json, "self_waiting", row->self_waiting);
        json_uint(json, "total_waiting", row->total_waiting);
        json_string_unless_empty(json, "file", function.file);
        json_uint_if(json, "line", function.line, function.line);
        json_string(json, "kind", shown_function_kind(&function));
        json_string_unless_empty(json, "category", function.category);
        json_end_object(json);
    }
    json_end_array(json);
}

/** A list with depths, because parsers give up on JSON that is nested as deeply as a stack. */
static void write_tree(struct json *json, const struct report *report)
{
    const struct call_tree *tree = &report->tree;
    json_begin_array(json, "tree");
    for (uint32_t id = CALL_TREE_TOP; (id = call_tree_next(tree, id));) {
        const struct call_node *node = &tree->nodes.items[id];
        json_begin_object(json, NULL);
        json_uint(json, "depth", node->depth - 1);
        write_function(json, report, node->function);
        json_uint(json, "self", node->self);
        json_uint(json, "total", node->total);
        json_uint(json, "self_waiting", node->self_waiting);
        json_uint(json, "total_waiting", node->total_waiting);
        json_uint(json, "recursion", node->recursion);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_line_rows(struct json *json, const struct report *report, uint32_t function)
{
    size_t count;
    const struct line_weight *rows = line_weights_find(&report->lines, function, &count);
    SCOPED_DEINIT(source_file) struct source_file source = { 0 };
    for (size_t i = 0; i < count; i++) {
        const char *file = profile_string(report->profile, rows[i].file);
        if (!i || rows[i].file != rows[i - 1].file) {
            source_file_deinit(&source);
            error_destroy(
                source_file_init(&source, report->profile, file, report->options->sources));
        }
        SCOPED_FREE char *text = source_file_line(&source, rows[i].line);
        json_begin_object(json, NULL);
        write_function(json, report, function);
        json_string_unless_empty(json, "file", file);
        json_uint_if(json, "line", rows[i].line, rows[i].line);
        json_uint(json, "self", rows[i].self);
        json_uint(json, "total", rows[i].total);
        json_lines(json, "text", text);
        json_end_object(json);
    }
}

/** What the samples ran, in the forms that the options ask for. */
static void write_code(struct json *json, const struct report *report, size_t limit)
{
    if (report->options->is_script_view)
        json_uint(json, "outside_script", report->outside_script);
    write_functions(json, report, limit);
    if (report->options->wants_tree)
        write_tree(json, report);
    if (!report->options->lines.count)
        return;
    json_begin_array(json, "lines");
    VEC_FOR_EACH (row, &report->functions.rows)
        if (report_wants_lines(report, row->function))
            write_line_rows(json, report, row->function);
    json_end_array(json);
}

static void write_tags(struct json *json, const struct report *report, size_t limit)
{
    json_begin_array(json, "tags");
    VEC_FOR_EACH (tally, &report->tallies.tags) {
        json_begin_object(json, NULL);
        json_string_unless_empty(json, "name", profile_string(report->profile, tally->tag));
        json_uint(json, "samples", tally->weight);
        if (report->options->wants_tags) {
            SCOPED_DEINIT(tag_report) struct tag_report tagged;
            tag_report_init(&tagged, report, tally->tag);
            write_code(json, &tagged.report, limit);
        }
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_markers(struct json *json, const struct report *report)
{
    json_begin_array(json, "markers");
    VEC_FOR_EACH (tally, &report->tallies.markers) {
        json_begin_object(json, NULL);
        json_string(json, "name", profile_string(report->profile, tally->name));
        json_uint(json, "count", tally->count);
        json_uint(json, "intervals", tally->intervals);
        json_uint(json, "unmatched", tally->unmatched);
        json_uint(json, "total_ns", tally->total_ns);
        json_uint_if(json, "min_ns", tally->intervals, tally->min_ns);
        json_uint_if(json, "p50_ns", tally->intervals, tally->p50_ns);
        json_uint_if(json, "p90_ns", tally->intervals, tally->p90_ns);
        json_uint_if(json, "p99_ns", tally->intervals, tally->p99_ns);
        json_uint_if(json, "max_ns", tally->intervals, tally->max_ns);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_counters(struct json *json, const struct report *report)
{
    const struct profile *profile = report->profile;
    json_begin_array(json, "counters");
    VEC_FOR_EACH (tally, &report->tallies.counters) {
        const struct profile_counter *counter = &profile->counters.items[tally->counter];
        json_begin_object(json, NULL);
        json_string(json, "name", profile_string(profile, counter->name));
        json_string_unless_empty(json, "category", profile_string(profile, counter->category));
        json_string_unless_empty(json, "unit", profile_string(profile, counter->unit));
        json_uint(json, "pid", profile->processes.items[counter->process].pid);
        json_uint(json, "count", tally->count);
        json_int(json, "min", tally->min);
        json_int(json, "max", tally->max);
        json_int(json, "last", tally->last);
        json_end_object(json);
    }
    json_end_array(json);
}

void view_json(FILE *out, const struct report *report)
{
    size_t limit = report->options->limit ?: SIZE_MAX;
    const struct profile *profile = report->profile;
    struct json json = { .out = out, .line_depth = 2 };
    json_begin_object(&json, NULL);
    json_string(&json, "engine", profile_string(profile, profile->meta.engine));
    json_string(&json, "command", profile_string(profile, profile->meta.command));
    json_string_unless_empty(&json, "host", profile_string(profile, profile->meta.host));
    json_string_unless_empty(&json, "service", profile_string(profile, profile->meta.service));
    json_string_unless_empty(&json, "filter", profile_string(profile, profile->meta.filter));
    json_string(&json, "mode", profile_mode_name(profile->meta.mode));
    json_string_unless_empty(&json, "event", profile_string(profile, profile->meta.event));
    json_uint(&json, "period_ns", profile->meta.period_ns);
    json_uint(&json, "start_unix_ms", profile->meta.start_unix_ns / NS_PER_MS);
    json_uint(&json, "duration_ns", profile->meta.duration_ns);
    json_uint(&json, "samples", report->quality.samples);
    quality_write(&json, &report->quality);
    json_decimal(&json, "mean_depth", 1000 * trust_mean_depth(&report->quality.trust), 3);
    json_uint(&json, "running", report->weights.sum - report->weights.sum_waiting);
    json_uint(&json, "waiting", report->weights.sum_waiting);
    write_faults(&json, report);
    quality_write_notes(&json, profile);
    write_threads(&json, report);
    write_code(&json, report, limit);
    write_tags(&json, report, limit);
    write_markers(&json, report);
    write_counters(&json, report);
    json_end_object(&json);
}
