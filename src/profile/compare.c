// Judging changes. docs/viewing.md has the reasoning, and bench/bench_diff.py measures the errors.
#include "profile/compare.h"

#include <math.h>

/** The chance that sampling alone takes any function of a comparison beyond its noise. */
#define FALSE_ALARM_CHANCE 0.02

// How far a machine moves a function, in standard deviations. The tails are heavy, so the more
// functions there are, the further the worst of them strays.
#define SCATTER_REACH 3
#define PHASE_REACH 4
#define CROWD_REACH_PER_FUNCTION 0.035
#define MOST_CROWD_REACH 3
#define MOST_CROWD_SCATTER 0.06

/** Time in the kernel goes to interrupts and page faults, which others cause. Of all time. */
#define MOST_KERNEL_NOISE 0.04

/** Of time in the kernel, as a relative standard deviation. */
#define KERNEL_SCATTER 0.5

enum { LEAST_SAMPLES_FOR_RATIO = 10, MAX_RATIOS = 500 };

static struct ratio ratio_of(const struct measure sides[SIDE_COUNT])
{
    struct ratio ratio = { .log = log(sides[SIDE_AFTER].time_ns / sides[SIDE_BEFORE].time_ns) };
    for (const struct measure *side = sides; side < sides + SIDE_COUNT; side++) {
        double kernel_variance = pow(KERNEL_SCATTER * side->kernel_ns, 2) / SIDE_COUNT;
        double variance = fmax(side->variance + kernel_variance, side->share_variance);
        ratio.variance += variance / pow(side->time_ns, 2);
        ratio.locality = fmax(ratio.locality, side->locality);
    }
    return ratio;
}

static bool has_ratio(const struct measure sides[SIDE_COUNT])
{
    return MIN(sides[SIDE_BEFORE].samples, sides[SIDE_AFTER].samples) >= LEAST_SAMPLES_FOR_RATIO;
}

static int compare_surer_first(const void *left, const void *right)
{
    const struct ratio *a = left, *b = right;
    return COMPARE(a->variance, b->variance);
}

/** Goes by self times, which are disjoint. The functions with few samples count as one. */
static struct drift fit_drift(const struct changes *changes)
{
    SCOPED_VEC VEC(struct ratio) ratios = { 0 };
    struct measure rest[SIDE_COUNT] = { 0 };
    VEC_FOR_EACH (row, &changes->rows) {
        const struct measure *sides = row->changes[TIME_SELF].sides;
        if (has_ratio(sides)) {
            vec_push(&ratios, ratio_of(sides));
            continue;
        }
        for (enum side side = 0; side < SIDE_COUNT; side++) {
            rest[side].samples += sides[side].samples;
            rest[side].time_ns += sides[side].time_ns;
            rest[side].kernel_ns += sides[side].kernel_ns;
            rest[side].variance += sides[side].variance;
            rest[side].share_variance += sides[side].share_variance;
        }
    }
    if (has_ratio(rest))
        vec_push(&ratios, ratio_of(rest));
    vec_sort(&ratios, compare_surer_first);
    return drift_of(ratios.items, MIN(ratios.count, MAX_RATIOS));
}

/** How many standard deviations from its mean a normal variable strays by @p chance. */
static double normal_reach(double chance)
{
    double low = 0, high = 10;
    while (high - low > 0.001) {
        double middle = (low + high) / 2;
        *(erfc(middle / M_SQRT2) > chance ? &low : &high) = middle;
    }
    return high;
}

/** The same for Student's t, from the normal @p reach. An approximation, slightly too high. */
static double student_reach(double reach, double freedom)
{
    return sqrt(freedom * expm1(pow(reach * (8 * freedom + 3) / (8 * freedom + 1), 2) / freedom));
}

/** What all changes of a comparison are judged by. */
struct yardstick {
    struct drift drift;
    double factor;
    double whole_ns;
    double least_ns;   // a smaller change is noise
    double quantum_ns; // the time of a sample
    double parts_ns;   // how far the machine can move the sum of all functions
    double sampling_reach, crowd_reach;
    const size_t *runs; // by side
    bool is_absolute;
};

static bool is_candidate(const struct yardstick *yardstick, const struct change *change)
{
    return fmax(change->sides[SIDE_BEFORE].time_ns * yardstick->factor,
                change->sides[SIDE_AFTER].time_ns) > yardstick->least_ns;
}

static double machine_noise(const struct yardstick *yardstick, const struct change *change)
{
    const struct measure *before = &change->sides[SIDE_BEFORE], *after = &change->sides[SIDE_AFTER];
    double by_phase = fmax(before->locality, after->locality) * yardstick->drift.phase_scatter;
    double reach = hypot(SCATTER_REACH * yardstick->drift.scatter, PHASE_REACH * by_phase);
    return fmin(before->time_ns * yardstick->factor, after->time_ns) * expm1(reach);
}

static struct yardstick yardstick_of(const struct comparison *comparison,
                                     const struct changes *changes)
{
    struct yardstick yardstick = {
        .drift = comparison->drift ? *comparison->drift : fit_drift(changes),
        .runs = changes->runs,
        .is_absolute = comparison->options.is_absolute,
    };
    if (yardstick.is_absolute)
        yardstick.drift.common = yardstick.drift.common_variance = 0;
    yardstick.factor = exp(yardstick.drift.common);
    yardstick.whole_ns =
        fmin(changes->time_ns[SIDE_BEFORE] * yardstick.factor, changes->time_ns[SIDE_AFTER]);
    yardstick.least_ns = yardstick.whole_ns * comparison->options.min_percent / 100;
    yardstick.quantum_ns = fmax(
        changes->time_ns[SIDE_BEFORE] / (double)changes->samples[SIDE_BEFORE] * yardstick.factor,
        changes->time_ns[SIDE_AFTER] / (double)changes->samples[SIDE_AFTER]);

    // A leaf's self and total are one test.
    size_t tests = 1, functions = 0;
    VEC_FOR_EACH (row, &changes->rows) {
        const struct change *self = &row->changes[TIME_SELF], *total = &row->changes[TIME_TOTAL];
        tests += is_candidate(&yardstick, self);
        yardstick.parts_ns = hypot(yardstick.parts_ns, machine_noise(&yardstick, self));
        functions += is_candidate(&yardstick, total);
        tests += is_candidate(&yardstick, total) &&
                 total->sides[SIDE_AFTER].samples != self->sides[SIDE_AFTER].samples;
    }
    // Bonferroni's correction.
    yardstick.sampling_reach = normal_reach(FALSE_ALARM_CHANCE / (double)tests);
    yardstick.crowd_reach = fmin(CROWD_REACH_PER_FUNCTION * (double)functions, MOST_CROWD_REACH);
    return yardstick;
}

/** Welch's test. @p common_variance is that of the common factor's part in the expected time. */
static double run_noise(const struct yardstick *yardstick, const struct change *change,
                        double common_variance)
{
    double sum = 0, squares = 0;
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        const struct measure *measure = &change->sides[side];
        double variance = yardstick->is_absolute ? measure->run_variance : measure->share_variance;
        variance *= side == SIDE_BEFORE ? pow(yardstick->factor, 2) : 1;
        sum += variance;
        squares += variance * variance / (double)(yardstick->runs[side] - 1);
    }
    if (!squares)
        return 0;
    return student_reach(yardstick->sampling_reach, sum * sum / squares) *
           sqrt(sum + common_variance);
}

/** The terms treat both recordings alike, so that swapping them swaps the verdicts. */
static double noise_of(const struct yardstick *yardstick, const struct change *change,
                       enum time_kind kind)
{
    const struct measure *before = &change->sides[SIDE_BEFORE], *after = &change->sides[SIDE_AFTER];
    const struct drift *drift = &yardstick->drift;
    double smaller_ns = fmin(change->expected_ns, after->time_ns);
    double larger_ns = fmax(change->expected_ns, after->time_ns);

    double common_variance = drift->common_variance * pow(smaller_ns, 2);
    double variance = before->variance * pow(yardstick->factor, 2) + after->variance +
                      common_variance + pow(yardstick->quantum_ns, 2);
    double by_sampling = yardstick->sampling_reach * sqrt(variance);

    // A total is spread evenly even if its parts are not, so it also gets its share of their noise.
    double by_machine = machine_noise(yardstick, change);
    if (kind == TIME_TOTAL)
        by_machine = fmax(by_machine, yardstick->parts_ns * smaller_ns / yardstick->whole_ns);

    // What follows are rules of thumb for what several runs would have shown.
    if (yardstick->runs[SIDE_BEFORE] > 1)
        return hypot(fmax(by_sampling, run_noise(yardstick, change, common_variance)), by_machine);

    // Small functions stray further than large ones, for their size.
    double by_crowd = yardstick->crowd_reach * fmin(drift->most_scatter, MOST_CROWD_SCATTER) *
                      sqrt(larger_ns * yardstick->whole_ns);
    double by_kernel = fmin(fmax(before->kernel_ns * yardstick->factor, after->kernel_ns),
                            MOST_KERNEL_NOISE * yardstick->whole_ns);
    return hypot(hypot(by_sampling, by_machine), hypot(by_crowd, by_kernel));
}

static void judge(const struct yardstick *yardstick, struct change *change, enum time_kind kind)
{
    change->expected_ns = change->sides[SIDE_BEFORE].time_ns * yardstick->factor;
    change->change_ns = change->sides[SIDE_AFTER].time_ns - change->expected_ns;
    change->noise_ns = fmax(noise_of(yardstick, change, kind), yardstick->least_ns);
    if (fabs(change->change_ns) > change->noise_ns)
        change->verdict = change->change_ns > 0 ? VERDICT_SLOWER : VERDICT_FASTER;
}

enum standing standing_of(const struct function_change *row)
{
    if (row->changes[TIME_SELF].verdict != VERDICT_NOISE)
        return STANDING_OWN_CHANGE;
    return row->changes[TIME_TOTAL].verdict != VERDICT_NOISE ? STANDING_TOTAL_CHANGE
                                                             : STANDING_NO_CHANGE;
}

const struct change *leading_change(const struct function_change *row)
{
    return &row->changes[standing_of(row) == STANDING_TOTAL_CHANGE ? TIME_TOTAL : TIME_SELF];
}

static int compare_rows(const void *left, const void *right)
{
    const struct function_change *a = left, *b = right;
    if (standing_of(a) != standing_of(b))
        return COMPARE(standing_of(a), standing_of(b));
    double size_a = fabs(leading_change(a)->change_ns), size_b = fabs(leading_change(b)->change_ns);
    return size_a != size_b ? COMPARE(size_b, size_a) : COMPARE(a->function, b->function);
}

static bool has_runs(const struct comparison *comparison)
{
    return MIN(comparison->runs[SIDE_BEFORE].starts_unix_ns.count,
               comparison->runs[SIDE_AFTER].starts_unix_ns.count) >= COMPARE_LEAST_RUNS;
}

static void measure_side(struct changes *changes, const struct comparison *comparison,
                         enum side side)
{
    const struct profile *profile = comparison->profiles[side];
    const struct runs *runs = has_runs(comparison) ? &comparison->runs[side] : NULL;
    changes->runs[side] = runs ? runs->starts_unix_ns.count : 1;
    SCOPED_FREE struct function_measure *measures =
        measure_functions(profile, comparison->matching.ids[side], changes->rows.count,
                          comparison->options.is_script_view, runs);
    for (uint32_t id = 0; id < changes->rows.count; id++) {
        changes->rows.items[id].function = id;
        for (enum time_kind kind = 0; kind < TIME_KIND_COUNT; kind++)
            changes->rows.items[id].changes[kind].sides[side] = measures[id].times[kind];
    }
    VEC_FOR_EACH (sample, &profile->samples)
        changes->samples[side] += sample->weight;
    changes->time_ns[side] = (double)changes->samples[side] * (double)profile->meta.period_ns /
                             (double)changes->runs[side];
}

static struct changes measure_sides(const struct comparison *comparison)
{
    struct changes changes = { 0 };
    vec_resize(&changes.rows, comparison->matching.functions.count);
    for (enum side side = 0; side < SIDE_COUNT; side++)
        measure_side(&changes, comparison, side);
    vec_keep_if(&changes.rows, row,
                row->changes[TIME_TOTAL].sides[SIDE_BEFORE].samples ||
                    row->changes[TIME_TOTAL].sides[SIDE_AFTER].samples);
    return changes;
}

struct drift comparison_drift(const struct comparison *comparison)
{
    SCOPED_DEINIT(changes) struct changes changes = measure_sides(comparison);
    return fit_drift(&changes);
}

struct changes changes_of(const struct comparison *comparison)
{
    struct changes changes = measure_sides(comparison);
    struct yardstick yardstick = yardstick_of(comparison, &changes);
    changes.factor = yardstick.factor;
    changes.scatter = yardstick.drift.scatter;
    VEC_FOR_EACH (row, &changes.rows)
        for (enum time_kind kind = 0; kind < TIME_KIND_COUNT; kind++)
            judge(&yardstick, &row->changes[kind], kind);
    vec_sort(&changes.rows, compare_rows);
    return changes;
}

void changes_deinit(struct changes *changes)
{
    vec_deinit(&changes->rows);
}

size_t changes_count(const struct changes *changes, enum verdict verdict)
{
    size_t count = 0;
    VEC_FOR_EACH (row, &changes->rows)
        count += leading_change(row)->verdict == verdict;
    return count;
}

double change_percent(const struct change *change)
{
    if (change->expected_ns)
        return 100 * change->change_ns / change->expected_ns;
    return change->change_ns ? INFINITY : 0;
}

const char *verdict_name(enum verdict verdict)
{
    static const char *const names[] = {
        [VERDICT_NOISE] = "noise",
        [VERDICT_SLOWER] = "slower",
        [VERDICT_FASTER] = "faster",
    };
    return names[verdict];
}

static void write_percent(struct json *json, const char *key, double percent)
{
    json_real(json, key, round(percent * 100) / 100);
}

void function_change_write(struct json *json, const struct function_change *row)
{
    for (enum time_kind kind = 0; kind < TIME_KIND_COUNT; kind++) {
        const struct change *change = &row->changes[kind];
        json_begin_object(json, kind == TIME_SELF ? "self" : "total");
        json_string(json, "verdict", verdict_name(change->verdict));
        json_real(json, "before_ns", change->sides[SIDE_BEFORE].time_ns);
        json_real(json, "after_ns", change->sides[SIDE_AFTER].time_ns);
        json_real(json, "change_ns", round(change->change_ns));
        write_percent(json, "percent", change_percent(change));
        write_percent(json, "noise_percent", 100 * change->noise_ns / change->expected_ns);
        json_end_object(json);
    }
}
