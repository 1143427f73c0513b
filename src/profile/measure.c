// Measuring functions. A variance is the larger of two estimates:
//
// - Samples come at nearly even intervals, so they err only where a thread enters or leaves a
//   function. That is the Poisson variance for brief visits, and much less for long ones.
// - The function's share varies from one slice of the recording to the next. The largest steps are
//   left out, since they are the program going from one phase to another. Steps that even out
//   at once, as in a loop that the slices cut, do not add up and so do not count either.
//
// Several runs need no such estimate: they show how far a function's time varies.
#include "profile/measure.h"

#include <math.h>

#include "profile/call_tree.h"

enum { SLICE_COUNT = 17, STEP_COUNT = SLICE_COUNT - 1, KEPT_STEPS = STEP_COUNT * 3 / 4 };

enum { IN_KERNEL = SLICE_COUNT, IN_RUN, COLUMN_COUNT };

/** The mean of the lower three quarters of the squares of a standard normal variable. */
#define KEPT_MEAN_SQUARE 0.369

/** A Brownian bridge varies by a twelfth of the variance of its sum. The rest is caution. */
#define BRIDGE_FACTOR 15

/** What is summed for each function, and for each kind of time. */
struct sums {
    double weights[COLUMN_COUNT]; // by slice, and then IN_KERNEL and IN_RUN
    double visits;                // each counts the square of the weight of its first sample

    // Over the runs: its weight in each, times itself and times that run's whole weight.
    double run_squares, run_products;
};

struct survey {
    const struct profile *profile;
    struct call_tree tree;
    bool *is_outermost; // by node: none of its callers is the same function
    struct sums (*sums)[TIME_KIND_COUNT];
    uint64_t slice_starts_ns[SLICE_COUNT];
    double slice_weights[SLICE_COUNT];
    size_t run_count;   // or 0
    double run_squares; // of the runs' whole weights
};

static void survey_deinit(struct survey *survey)
{
    call_tree_deinit(&survey->tree);
    free(survey->is_outermost);
    free(survey->sums);
}

/** Slices have about equal weights. Where waits count too, equal times give those. */
static void plan_slices(struct survey *survey)
{
    const struct profile *profile = survey->profile;
    uint64_t first_ns = UINT64_MAX, last_ns = 0;
    bool has_waits = false;
    VEC_FOR_EACH (sample, &profile->samples) {
        has_waits |= sample->is_waiting;
        first_ns = MIN(first_ns, sample->time_ns);
        last_ns = MAX(last_ns, sample_last_ns(sample, profile->meta.period_ns));
    }
    for (size_t i = 1; i < SLICE_COUNT && profile->samples.count; i++) {
        uint64_t start_ns =
            has_waits ? first_ns + (last_ns - first_ns) / SLICE_COUNT * i
                      : profile->samples.items[profile->samples.count * i / SLICE_COUNT].time_ns;
        survey->slice_starts_ns[i] = MAX(start_ns, survey->slice_starts_ns[i - 1]);
    }
}

/** The weight of @p sample that precedes @p slice, which may be the one after the last. */
static double weight_before(const struct survey *survey, const struct profile_sample *sample,
                            size_t slice)
{
    if (slice == SLICE_COUNT)
        return sample->weight;
    uint64_t start_ns = survey->slice_starts_ns[slice];
    if (sample->is_waiting)
        return sample_periods_before(sample, start_ns, survey->profile->meta.period_ns);
    return sample->time_ns < start_ns ? sample->weight : 0;
}

/** Adds @p weights, by node, to one column of the sums. Returns the sum of them all. */
static double spread(struct survey *survey, double *weights, size_t column)
{
    const struct call_node *nodes = survey->tree.nodes.items;
    for (size_t i = CALL_TREE_TOP + 1; i < survey->tree.nodes.count; i++)
        survey->sums[nodes[i].function][TIME_SELF].weights[column] += weights[i];
    for (size_t i = survey->tree.nodes.count - 1; i > CALL_TREE_TOP; i--) {
        weights[nodes[i].parent] += weights[i];
        if (survey->is_outermost[i])
            survey->sums[nodes[i].function][TIME_TOTAL].weights[column] += weights[i];
    }
    return weights[CALL_TREE_TOP];
}

static void sum_slices(struct survey *survey)
{
    for (size_t slice = 0; slice < SLICE_COUNT; slice++) {
        SCOPED_FREE double *weights = alloc_zeroed(survey->tree.nodes.count, sizeof(double));
        VEC_FOR_EACH (sample, &survey->profile->samples)
            weights[survey->tree.node_of_stack[sample->stack]] +=
                weight_before(survey, sample, slice + 1) - weight_before(survey, sample, slice);
        survey->slice_weights[slice] = spread(survey, weights, slice);
    }
}

static void sum_kernel(struct survey *survey)
{
    const struct profile *profile = survey->profile;
    SCOPED_FREE double *weights = alloc_zeroed(survey->tree.nodes.count, sizeof(double));
    VEC_FOR_EACH (sample, &profile->samples) {
        uint32_t module = stack_location(profile, sample->stack)->module;
        if (module != PROFILE_NONE && profile->modules.items[module].kind == MODULE_KERNEL)
            weights[survey->tree.node_of_stack[sample->stack]] += sample->weight;
    }
    spread(survey, weights, IN_KERNEL);
}

static void sum_runs(struct survey *survey, const struct runs *runs, size_t id_count)
{
    const struct profile *profile = survey->profile;
    const struct profile_sample *sample = profile->samples.items;
    const struct profile_sample *end = sample + profile->samples.count;
    survey->run_count = runs->starts_unix_ns.count;
    for (size_t next = 1; next <= survey->run_count; next++) {
        uint64_t end_ns = next < survey->run_count
                              ? runs->starts_unix_ns.items[next] - profile->meta.start_unix_ns
                              : UINT64_MAX;
        SCOPED_FREE double *weights = alloc_zeroed(survey->tree.nodes.count, sizeof(double));
        for (; sample < end && sample->time_ns < end_ns; sample++) // Merging has sorted them.
            weights[survey->tree.node_of_stack[sample->stack]] += sample->weight;
        double whole = spread(survey, weights, IN_RUN);
        survey->run_squares += whole * whole;
        for (size_t id = 0; id < id_count; id++) {
            for (enum time_kind kind = 0; kind < TIME_KIND_COUNT; kind++) {
                struct sums *sums = &survey->sums[id][kind];
                sums->run_squares += pow(sums->weights[IN_RUN], 2);
                sums->run_products += sums->weights[IN_RUN] * whole;
                sums->weights[IN_RUN] = 0;
            }
        }
    }
}

static void count_visits(struct survey *survey)
{
    const struct call_node *nodes = survey->tree.nodes.items;
    SCOPED_FREE uint32_t *last = alloc_zeroed(survey->profile->threads.count, sizeof(*last));
    VEC_FOR_EACH (sample, &survey->profile->samples) {
        uint32_t left = last[sample->thread], entered = survey->tree.node_of_stack[sample->stack];
        last[sample->thread] = entered;
        double visit = sample->is_waiting ? 1 : (double)sample->weight * sample->weight;
        if (entered != CALL_TREE_TOP && nodes[entered].function != nodes[left].function)
            survey->sums[nodes[entered].function][TIME_SELF].visits += visit;
        while (entered != left) {
            if (nodes[left].depth > nodes[entered].depth) {
                left = nodes[left].parent;
                continue;
            }
            if (survey->is_outermost[entered])
                survey->sums[nodes[entered].function][TIME_TOTAL].visits += visit;
            entered = nodes[entered].parent;
        }
    }
}

static int compare_doubles(const void *left, const void *right)
{
    return COMPARE(*(const double *)left, *(const double *)right);
}

/** @p excess is by slice, and sums to zero. Both estimate the variance of the whole weight. */
static double variance_by_steps(const double excess[SLICE_COUNT])
{
    double squares[STEP_COUNT], sum = 0;
    for (size_t i = 0; i < STEP_COUNT; i++)
        squares[i] = pow(excess[i + 1] - excess[i], 2);
    qsort(squares, STEP_COUNT, sizeof(*squares), compare_doubles);
    for (size_t i = 0; i < KEPT_STEPS; i++)
        sum += squares[i];
    return sum / 2 / KEPT_MEAN_SQUARE / KEPT_STEPS * SLICE_COUNT;
}

static double variance_by_running_sum(const double excess[SLICE_COUNT])
{
    double running = 0, mean = 0, mean_square = 0;
    for (size_t i = 0; i < SLICE_COUNT; i++) {
        running += excess[i];
        mean += running / SLICE_COUNT;
        mean_square += running * running / SLICE_COUNT;
    }
    return BRIDGE_FACTOR * (mean_square - mean * mean);
}

/** A visit that one sample has seen errs by about a sample, and a longer one by half as much. */
static double variance_by_visits(const struct sums *sums, double weight)
{
    return sums->visits * (1 + fmin(1, sums->visits / weight)) / 2;
}

static struct measure measure_of_runs(const struct survey *survey, const struct sums *sums,
                                      double weight, double whole)
{
    double count = (double)survey->run_count, share = weight / whole;
    double off_mean = fmax(0, sums->run_squares - weight * weight / count);
    double off_share = fmax(0, sums->run_squares - 2 * share * sums->run_products +
                                   share * share * survey->run_squares);
    // A function is part of the whole, so it strays further from the others than from its share.
    double off_others = share < 1 ? fmin(off_share / pow(1 - share, 2), off_mean) : off_mean;

    double unit_ns = (double)survey->profile->meta.period_ns / count;
    double by_sampling =
        profile_has_times(survey->profile) ? variance_by_visits(sums, weight) : weight;
    return (struct measure){
        .samples = (uint64_t)weight,
        .time_ns = weight * unit_ns,
        .variance = by_sampling * unit_ns * unit_ns,
        .run_variance = off_mean * count / (count - 1) * unit_ns * unit_ns,
        .share_variance = off_others * count / (count - 1) * unit_ns * unit_ns,
    };
}

static struct measure measure_of(const struct survey *survey, const struct sums *sums)
{
    double weight = 0, whole = 0;
    for (size_t i = 0; i < SLICE_COUNT; i++) {
        weight += sums->weights[i];
        whole += survey->slice_weights[i];
    }
    if (!weight)
        return (struct measure){ 0 };
    if (survey->run_count)
        return measure_of_runs(survey, sums, weight, whole);

    double excess[SLICE_COUNT], displaced = 0;
    for (size_t i = 0; i < SLICE_COUNT; i++) {
        excess[i] = sums->weights[i] - survey->slice_weights[i] * weight / whole;
        displaced += fabs(excess[i]) / 2;
    }
    double by_steps = variance_by_steps(excess);
    double by_slices = fmin(by_steps, variance_by_running_sum(excess));
    double by_visits = variance_by_visits(sums, weight);
    bool has_times = profile_has_times(survey->profile);
    double variance = has_times ? fmax(by_visits, by_slices) : weight;
    double displaced_by_chance = sqrt(fmax(by_visits, by_steps) * SLICE_COUNT / (2 * M_PI));
    double period_ns = (double)survey->profile->meta.period_ns;
    return (struct measure){
        .samples = (uint64_t)weight,
        .time_ns = weight * period_ns,
        .variance = variance * period_ns * period_ns,
        .kernel_ns = sums->weights[IN_KERNEL] * period_ns,
        .locality = has_times ? fmax(0, displaced - displaced_by_chance) / weight : 0,
    };
}

struct function_measure *measure_functions(const struct profile *profile, const uint32_t *ids,
                                           size_t id_count, bool is_script_view,
                                           const struct runs *runs)
{
    SCOPED_DEINIT(stack_weights) struct stack_weights weights = stack_weights_of(profile);
    struct call_tree_options shape = { .fold_recursion = true,
                                       .stand_in = ids,
                                       .is_script_view = is_script_view };
    SCOPED_DEINIT(survey)
    struct survey survey = { profile, .tree = call_tree_of(profile, &weights, shape) };
    survey.is_outermost = call_tree_find_outermost(&survey.tree, id_count);
    survey.sums = alloc_zeroed(id_count, sizeof(*survey.sums));
    plan_slices(&survey);
    sum_slices(&survey);
    sum_kernel(&survey);
    count_visits(&survey);
    if (runs)
        sum_runs(&survey, runs, id_count);

    struct function_measure *rows = alloc_zeroed(id_count, sizeof(*rows));
    for (size_t id = 0; id < id_count; id++)
        for (enum time_kind kind = 0; kind < TIME_KIND_COUNT; kind++)
            rows[id].times[kind] = measure_of(&survey, &survey.sums[id][kind]);
    return rows;
}
