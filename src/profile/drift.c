// Fitting the drift. A ratio is normal around the common factor, or else its function has changed,
// and then it may be anything. The one that fits worst is the suspect, and is no evidence at all.
// So a change does not pass for drift, even among few functions.
#include "profile/drift.h"

#include <math.h>

#include "base/macros.h"

/** The chance that a function has changed, times the density of its ratio if it has. */
#define CHANGED_DENSITY 0.05

// Before the data speak: the scatter is log-normal, and the common factor more likely near 1.
#define LEAST_SCATTER 0.005
#define SCATTER_SPREAD 2
#define USUAL_COMMON 0.05

// Phases are taken to scatter this much, until enough of them agree better.
#define USUAL_PHASE_SCATTER 0.2
#define USUAL_PHASE_WEIGHT 0.05
#define MOST_PHASE_SCATTER 0.25
#define LEAST_PHASE_LOCALITY 0.4
#define MOST_PHASE_VARIANCE (0.03 * 0.03)

#define SCATTER_STEP 1.25
#define PLAUSIBLE_LOG_ODDS 2 // against the best fit

enum { START_COUNT = 8, SCATTER_STEPS = 20, ROUNDS = 10 };

struct fit {
    struct drift drift;
    const struct ratio *suspect; // may be NULL
    double log_posterior;
};

static double normal_density(double off, double variance)
{
    return exp(-off * off / variance / 2) / sqrt(2 * M_PI * variance);
}

/** The density of @p ratio, times the chance that its function has not changed. */
static double unchanged_density(const struct ratio *ratio, const struct drift *drift)
{
    return normal_density(ratio->log - drift->common, ratio->variance + pow(drift->scatter, 2));
}

/** Judges @p drift, and finds a better common factor: a round of expectation and maximization. */
static struct fit improve(const struct ratio *ratios, size_t count, struct drift drift)
{
    struct fit fit = { .drift = drift };
    fit.log_posterior = -pow(log(drift.scatter / LEAST_SCATTER) / SCATTER_SPREAD, 2) / 2 -
                        log1p(pow(drift.common / USUAL_COMMON, 2)) / 2;

    // The suspect counts as if it fitted perfectly, and is the one that gains most by that.
    double most_gain = 1;
    for (const struct ratio *ratio = ratios; ratio < ratios + count; ratio++) {
        double density = unchanged_density(ratio, &drift) + CHANGED_DENSITY;
        double gain = normal_density(0, ratio->variance + pow(LEAST_SCATTER, 2)) / density;
        fit.log_posterior += log(density);
        if (gain > most_gain && count > 1) {
            most_gain = gain;
            fit.suspect = ratio;
        }
    }
    fit.log_posterior += log(most_gain);

    double weights = 0, pull = 0;
    for (const struct ratio *ratio = ratios; ratio < ratios + count; ratio++) {
        double unchanged = ratio == fit.suspect ? 0 : unchanged_density(ratio, &drift);
        double weight =
            unchanged / (unchanged + CHANGED_DENSITY) / (ratio->variance + pow(drift.scatter, 2));
        weights += weight;
        pull += weight * (ratio->log - drift.common);
    }
    if (weights > 0) {
        fit.drift.common += pull / weights;
        fit.drift.common_variance = 1 / weights;
    }
    return fit;
}

/** A machine that was faster in one run than in the other is unlikely to be steady within them. */
static double phase_scatter_of(const struct ratio *ratios, size_t count, const struct fit *fit)
{
    double squares = 0, phases = 0, most = pow(MOST_PHASE_SCATTER, 2);
    for (const struct ratio *ratio = ratios; ratio < ratios + count; ratio++) {
        if (ratio == fit->suspect || ratio->locality < LEAST_PHASE_LOCALITY ||
            ratio->variance > MOST_PHASE_VARIANCE)
            continue;
        squares += fmin(pow(ratio->log - fit->drift.common, 2), most);
        phases++;
    }
    // The common factor has taken one degree of freedom from the phases, and gives it back.
    squares += fmin(pow(fit->drift.common, 2), most) * fmin(phases, 1);
    double prior = USUAL_PHASE_WEIGHT * pow(USUAL_PHASE_SCATTER, 2);
    return sqrt((prior + squares) / (USUAL_PHASE_WEIGHT + (phases > 1 ? phases : 0)));
}

static struct fit fit_common(const struct ratio *ratios, size_t count, double scatter)
{
    struct fit best = { { .scatter = scatter }, .log_posterior = -INFINITY };
    for (size_t start = 0; start < MIN(count, START_COUNT); start++) {
        struct fit fit = { .drift = { .common = ratios[start].log, .scatter = scatter } };
        for (size_t round = 0; round < ROUNDS; round++)
            fit = improve(ratios, count, fit.drift);
        if (fit.log_posterior > best.log_posterior)
            best = fit;
    }
    return best;
}

struct drift drift_of(const struct ratio *ratios, size_t count)
{
    struct fit best = fit_common(ratios, count, LEAST_SCATTER);
    double most_scatter = LEAST_SCATTER;
    for (int step = 1; step < SCATTER_STEPS; step++) {
        struct fit fit = fit_common(ratios, count, LEAST_SCATTER * pow(SCATTER_STEP, step));
        if (fit.log_posterior > best.log_posterior)
            best = fit;
        if (fit.log_posterior > best.log_posterior - PLAUSIBLE_LOG_ODDS)
            most_scatter = fit.drift.scatter;
    }
    best.drift.most_scatter = most_scatter;
    best.drift.phase_scatter = fmin(phase_scatter_of(ratios, count, &best), MOST_PHASE_SCATTER);
    return best.drift;
}
