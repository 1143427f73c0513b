// Pairing and summing markers, and summing by line.
#include "unit.h"

#include "fixtures.h"
#include "profile/lines.h"
#include "profile/markers.h"
#include "profile/tally.h"

static void add_marker(struct profile *profile, enum marker_phase phase, int64_t time_ns,
                       uint64_t duration_ns)
{
    struct profile_marker_type type = { .name = profile_intern_string(profile, "job") };
    struct profile_marker marker = { time_ns, duration_ns, .phase = phase, .stack = PROFILE_NONE };
    marker.type = profile_intern_marker_type(profile, &type);
    vec_push(&profile->markers, marker);
}

static void nested_starts_and_ends_pair_like_brackets(void **state)
{
    (void)state;
    enum { COUNT = 200 };
    for (uint64_t round = 0; round < 50; round++) {
        SCOPED(profile) struct profile *profile = profile_create();
        uint64_t seed = round, expected[COUNT] = { 0 }; // by the time of the start; 0: unmatched
        size_t open[COUNT], depth = 0, pairs = 0;
        for (size_t time = 0; time < COUNT; time++) {
            bool is_start = random_below(&seed, 2);
            add_marker(profile, is_start ? MARKER_START : MARKER_END, time, 0);
            if (is_start) {
                open[depth++] = time;
            } else if (depth) {
                depth--;
                expected[open[depth]] = time - open[depth];
                pairs++;
            }
        }
        markers_arrange(profile);
        assert_int_equal(profile->markers.count, COUNT - pairs);
        VEC_FOR_EACH (marker, &profile->markers) {
            assert_int_equal(marker->duration_ns, expected[marker->time_ns]);
            assert_int_equal(marker->phase == MARKER_INTERVAL, marker->duration_ns > 0);
        }
    }
}

static void intervals_may_touch_or_take_no_time(void **state)
{
    (void)state;
    SCOPED(profile) struct profile *profile = profile_create();
    static const int64_t spans[][2] = { { 1, 1 }, { 2, 5 }, { 5, 9 } };
    for (size_t i = ARRAY_SIZE(spans); i--;) {
        add_marker(profile, MARKER_END, spans[i][1], 0);
        add_marker(profile, MARKER_START, spans[i][0], 0);
    }
    markers_arrange(profile);
    assert_int_equal(profile->markers.count, ARRAY_SIZE(spans));
    for (size_t i = 0; i < ARRAY_SIZE(spans); i++) {
        const struct profile_marker *marker = &profile->markers.items[i];
        assert_true(marker->time_ns == spans[i][0] && marker_end_ns(marker) == spans[i][1]);
    }
}

static void percentiles_are_by_rank_and_sums_do_not_wrap(void **state)
{
    (void)state;
    SCOPED(profile) struct profile *profile = profile_create();
    static const uint64_t durations[] = { 30, UINT64_MAX, 10, 20 };
    for (size_t i = 0; i < ARRAY_SIZE(durations); i++)
        add_marker(profile, MARKER_INTERVAL, 1, durations[i]);
    add_marker(profile, MARKER_INSTANT, 1, 0);
    assert_int_equal(marker_end_ns(&profile->markers.items[1]), INT64_MAX);

    SCOPED_DEINIT(tallies) struct tallies tallies = tallies_of(profile);
    const struct marker_tally *job = tallies.markers.items;
    assert_true(tallies.markers.count == 1 && job->count == 5 && job->intervals == 4);
    assert_true(job->min_ns == 10 && job->p50_ns == 20 && job->p90_ns == UINT64_MAX);
    assert_int_equal(job->total_ns, UINT64_MAX);
}

/** Weighs one line the slow way: sample by sample, and frame by frame. */
static struct line_weight weigh(const struct profile *profile, struct line_weight line,
                                bool is_script_view)
{
    line.self = line.total = 0;
    VEC_FOR_EACH (sample, &profile->samples) {
        bool is_leaf = true, is_found = false;
        for (uint32_t id = sample->stack; id != PROFILE_NONE;
             id = profile->stacks.items[id].parent) {
            const struct profile_location *location = stack_location(profile, id);
            for (uint32_t depth = location->call_count; depth--;) {
                struct profile_call call = profile->calls.items[location->first_call + depth];
                if (is_script_view &&
                    !(profile->functions.items[call.function].flags & SCRIPT_VIEW_FLAGS))
                    continue;
                bool is_here = call.function == line.function && call.file == line.file &&
                               call.line == line.line;
                line.self += is_here && is_leaf ? sample->weight : 0;
                is_found |= is_here;
                is_leaf = false;
            }
        }
        line.total += is_found ? sample->weight : 0;
    }
    return line;
}

static void lines_weigh_what_their_samples_do(void **state)
{
    (void)state;
    for (uint64_t round = 0; round < 20; round++) {
        SCOPED(profile) struct profile *profile = profile_create();
        uint64_t seed = round;
        fixture_grow(profile, &seed, 100);
        fixture_resolve_all(profile, &seed);
        bool is_script_view = round % 2;
        SCOPED_DEINIT(stack_weights) struct stack_weights weights = stack_weights_of(profile);
        SCOPED_DEINIT(line_weights)
        struct line_weights lines = line_weights_of(profile, &weights, is_script_view);

        uint64_t self = 0;
        VEC_FOR_EACH (line, &lines.rows) {
            struct line_weight expected = weigh(profile, *line, is_script_view);
            assert_true(line->self == expected.self && line->total == expected.total);
            self += line->self;
        }
        assert_true(is_script_view ? self > 0 : self == weights.sum);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nested_starts_and_ends_pair_like_brackets),
        cmocka_unit_test(intervals_may_touch_or_take_no_time),
        cmocka_unit_test(percentiles_are_by_rank_and_sums_do_not_wrap),
        cmocka_unit_test(lines_weigh_what_their_samples_do),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
