// The analyses and the exporters, on a profile that a parser has accepted.
#include "profiles.h"

#include <assert.h>

#include "export/export.h"
#include "export/formats.h"
#include "profile/call_tree.h"
#include "profile/filter.h"
#include "profile/fixtures.h"
#include "profile/lines.h"
#include "profile/quality.h"
#include "profile/tally.h"
#include "unit.h"

static void analyze(const struct profile *profile, bool is_script_view, bool fold_recursion)
{
    SCOPED_DEINIT(stack_weights) struct stack_weights weights = stack_weights_of(profile);
    struct call_tree_options options = { fold_recursion, .is_script_view = is_script_view };
    SCOPED_DEINIT(call_tree) struct call_tree tree = call_tree_of(profile, &weights, options);
    struct function_weights functions = function_weights_of(profile, &tree);
    function_weights_deinit(&functions);
    struct call_tree inverted = call_tree_inverted(&tree, weights.sum / 100);
    call_tree_deinit(&inverted);
    struct line_weights lines = line_weights_of(profile, &weights, is_script_view);
    line_weights_deinit(&lines);
    struct tallies tallies = tallies_of(profile);
    tallies_deinit(&tallies);
    SCOPED_DEINIT(quality) struct quality quality = quality_of(profile, &weights);
    VEC_FOR_EACH (fault, &quality.faults)
        assert(fault_reason(fault) && fault_remedy(profile, fault));
}

void fuzz_use_profile(struct profile *profile, uint8_t choice)
{
    assert_profile_valid(profile);
    fixture_resolve_all(profile, &(uint64_t){ 1 }); // Symbols would come from this machine's files.
    struct export_options options = { .adds_threads = choice & 0x10,
                                      .is_script_view = choice & 0x20,
                                      .sources = SOURCES_NONE };
    if (choice & 0x40)
        filter_apply(&(struct filter){ .from_ns = 1500000, .to_ns = 1ULL << 40 }, profile);
    analyze(profile, options.is_script_view, choice & 0x80);

    static const struct export_format otlp = { .write = otlp_write };
    const struct export_format *format = export_format_at(choice & 7) ?: &otlp;
    uint64_t weight = 0;
    VEC_FOR_EACH (sample, &profile->samples)
        weight += sample->weight;
    if (format->write == stackprof_write && weight > 10000) // It writes a number for each.
        return;
    SCOPED_DEINIT(export_bytes) struct export_bytes bytes = { 0 };
    assert_ok(export_to_memory(profile, format, &options, &bytes));
}
