// The figures that the views of a report share.
#include <inttypes.h>

#include "cli/report/views.h"

static void shape_tree(struct report *report)
{
    double share = report->quality.samples * report->options->min_percent / 100;
    uint64_t least_total = share;
    least_total += least_total < share;
    if (report->options->wants_inverted) {
        struct call_tree inverted = call_tree_inverted(&report->tree, least_total);
        call_tree_deinit(&report->tree);
        report->tree = inverted;
    }
    call_tree_link(&report->tree, least_total);
}

struct report report_of(const struct profile *profile, const struct view_options *options)
{
    struct report report = { profile, options, .weights = stack_weights_of(profile) };
    report.quality = quality_of(profile, &report.weights);
    struct call_tree_options shape = { .fold_recursion = true,
                                       .is_script_view = options->is_script_view };
    report.tree = call_tree_of(profile, &report.weights, shape);
    report.outside_script = report.tree.nodes.items[CALL_TREE_TOP].self;
    report.functions = function_weights_of(profile, &report.tree);
    if (options->wants_tree)
        shape_tree(&report);

    report.thread_weights = alloc_zeroed(profile->threads.count, sizeof(uint64_t));
    report.thread_waits = alloc_zeroed(profile->threads.count, sizeof(uint64_t));
    VEC_FOR_EACH (sample, &profile->samples) {
        report.thread_weights[sample->thread] += sample->weight;
        report.thread_waits[sample->thread] += sample->is_waiting ? sample->weight : 0;
    }
    report.tallies = tallies_of(profile);
    if (options->lines.count)
        report.lines = line_weights_of(profile, &report.weights, options->is_script_view);
    return report;
}

void report_deinit(struct report *report)
{
    stack_weights_deinit(&report->weights);
    quality_deinit(&report->quality);
    call_tree_deinit(&report->tree);
    function_weights_deinit(&report->functions);
    free(report->thread_weights);
    free(report->thread_waits);
    tallies_deinit(&report->tallies);
    line_weights_deinit(&report->lines);
}

void tag_report_init(struct tag_report *tagged, const struct report *whole, string_id tag)
{
    struct profile *part = &tagged->part;
    *part = profile_part_of(whole->profile);
    VEC_FOR_EACH (sample, &whole->profile->samples)
        if (sample->tag == tag)
            vec_push(&part->samples, *sample);
    tagged->report = report_of(part, whole->options);
}

void tag_report_deinit(struct tag_report *tagged)
{
    report_deinit(&tagged->report);
    profile_part_deinit(&tagged->part);
}

bool report_wants_lines(const struct report *report, uint32_t function)
{
    const struct patterns *wanted = &report->options->lines;
    return wanted->count && patterns_match(wanted, shown_function(report->profile, function).name);
}

double percent_of(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * part / whole : 0;
}

int count_width(const struct report *report)
{
    int digits = snprintf(NULL, 0, "%" PRIu64, report->quality.samples);
    return MAX(digits, (int)strlen("Total"));
}
