/* cminpack is not given a residual for each point. One pass over the profile sums the products of
 * the Jacobian's four columns and the residuals. The Cholesky factor of those sums is the same
 * problem, turned so that it has only five rows: it has the same cost and gives the same steps. So
 * cminpack needs no memory to speak of, and its time does not grow with the profile. */
#include "measure/fit/gaussian.h"

#include <cminpack.h>
#include <math.h>
#include <string.h>

#include "base/common.h"
#include "frame/plane.h"

enum { OFFSET, AMPLITUDE, CENTER, SIGMA, PARAMETERS, RESIDUAL = PARAMETERS, TERMS };

enum {
    MOST_EVALUATIONS = 100,
    TAIL_SIGMAS = 7,  /* Further out, a Gaussian is below 10^-10 of its peak. */
    RUN_POINTS = 128, /* Between calls of exp. Rounding errors grow with its square, to 10^-13. */
};

#define LEAST_SIGMA 0.3 /* A narrower one lights two points at most, which cannot fix it. */

/* The vector that every x86-64 and ARMv8 has. */
typedef double pair __attribute__((vector_size(16)));
typedef uint64_t pair_bits __attribute__((vector_size(16)));

struct problem {
    const double *values; /* Less their mean. NaN is no point. */
    size_t count;         /* Even. */
    double point_count, squares;
    double at[PARAMETERS], factor[TERMS][TERMS]; /* Of the latest evaluation, by column. */
};

static pair pair_exp(pair x)
{
    return (pair){exp(x[0]), exp(x[1])};
}

/* The model less the values, and 0 in `is_point` and the result where there is no point. */
static inline pair residuals_at(const double *values, pair model, pair_bits *is_point)
{
    pair loaded;
    memcpy(&loaded, values, sizeof loaded);
    *is_point = (pair_bits)(loaded < (double)INFINITY);
    return (pair)((pair_bits)(model - loaded) & *is_point);
}

/* An even index from 0 to `count`, also for NaN. */
static size_t even_index(double place, size_t count)
{
    return place > 0 ? (size_t)fmin(place, (double)count) / 2 * 2 : 0;
}

/* Fills the lower triangle with the sums of products of 1, g, g u, g u^2 and the residual, where
 * u = (x - center) / sigma and g = exp(-u^2 / 2). */
static void sum_products(const struct problem *problem, const double *at, double sums[TERMS][TERMS])
{
    double reach = TAIL_SIGMAS * fabs(at[SIGMA]), inverse = 1 / at[SIGMA];
    size_t first = even_index(at[CENTER] - reach, problem->count);
    size_t end = even_index(at[CENTER] + reach + 2, problem->count);
    if (fabs(at[SIGMA]) < LEAST_SIGMA / 2) /* It lights no point, and the ratios would overflow. */
        end = first;
    pair offset = {at[OFFSET], at[OFFSET]};
    pair g[3] = {{0}}, gg[5] = {{0}}, rg[3] = {{0}}, r = {0}, rr = {0}; /* By the power of u. */
    pair_bits is_point;

    /* From one pair to the next g changes by a ratio, and that by a constant. */
    double step = 2 * inverse, decay = exp(-step * step);
    for (size_t i = first; i < end;) {
        pair u = ((pair){(double)i, (double)i + 1} - at[CENTER]) * inverse;
        pair bell = pair_exp(u * u * -0.5), ratio = pair_exp((u + inverse) * -step);
        for (size_t stop = MIN(i + RUN_POINTS, end); i < stop; i += 2) {
            pair residual =
                residuals_at(problem->values + i, offset + at[AMPLITUDE] * bell, &is_point);
            pair g0 = (pair)((pair_bits)bell & is_point), g1 = g0 * u, g2 = g1 * u;
            g[0] += g0, g[1] += g1, g[2] += g2;
            gg[0] += g0 * g0, gg[1] += g0 * g1, gg[2] += g1 * g1, gg[3] += g1 * g2,
                gg[4] += g2 * g2;
            rg[0] += residual * g0, rg[1] += residual * g1, rg[2] += residual * g2;
            r += residual, rr += residual * residual;
            u += step, bell *= ratio, ratio *= decay;
        }
    }
    const size_t tails[2][2] = {{0, first}, {end, problem->count}};
    for (size_t side = 0; side < COUNT_OF(tails); side++) {
        for (size_t i = tails[side][0]; i < tails[side][1]; i += 2) {
            pair residual = residuals_at(problem->values + i, offset, &is_point);
            r += residual, rr += residual * residual;
        }
    }

    sums[OFFSET][OFFSET] = problem->point_count;
    for (size_t i = 0; i < COUNT_OF(g); i++) {
        sums[AMPLITUDE + i][OFFSET] = g[i][0] + g[i][1];
        for (size_t j = 0; j <= i; j++)
            sums[AMPLITUDE + i][AMPLITUDE + j] = gg[i + j][0] + gg[i + j][1];
        sums[RESIDUAL][AMPLITUDE + i] = rg[i][0] + rg[i][1];
    }
    sums[RESIDUAL][OFFSET] = r[0] + r[1];
    sums[RESIDUAL][RESIDUAL] = rr[0] + rr[1];
}

/* Cholesky's, in place. A column that depends on the earlier ones gets no row. */
static void factorise(double matrix[TERMS][TERMS])
{
    for (size_t i = 0; i < TERMS; i++) {
        for (size_t j = 0; j <= i; j++) {
            double rest = matrix[i][j];
            for (size_t k = 0; k < j; k++)
                rest -= matrix[i][k] * matrix[j][k];
            if (j < i)
                matrix[i][j] = matrix[j][j] > 0 ? rest / matrix[j][j] : 0;
            else
                matrix[i][i] = rest > 1e-14 * matrix[i][i] ? sqrt(rest) : 0;
        }
    }
}

/* cminpack asks for the residuals with 1, and then mostly for the same place's Jacobian with 2. */
static int evaluate(void *context, int rows, int columns, const double *at, double *residuals,
                    double *jacobian, int stride, int request)
{
    struct problem *problem = context;
    bool is_known = true;
    for (int i = 0; i < columns; i++) {
        if (!isfinite(at[i]) || at[SIGMA] == 0)
            return -1;
        is_known = is_known && at[i] == problem->at[i];
    }
    if (!is_known) {
        memcpy(problem->at, at, sizeof problem->at);
        sum_products(problem, at, problem->factor);
        factorise(problem->factor);
    }
    if (request == 1)
        memcpy(residuals, problem->factor[RESIDUAL], sizeof problem->factor[RESIDUAL]);
    for (int column = 0; request == 2 && column < columns; column++) {
        double scale = column >= CENTER ? at[AMPLITUDE] / at[SIGMA] : 1;
        for (int row = 0; row < rows; row++)
            jacobian[column * stride + row] = scale * problem->factor[column][row];
    }
    return 0;
}

/* A rectangle that stands for the Gaussian at first, and the sum of squares that it explains. */
struct guess {
    double at[PARAMETERS], explained;
};

/* Finds the rectangles that fit best, as a peak and as a dip. Unlike the largest value and the
 * moments, these are not misled by a hot column or by noise far from the peak. */
static void find_guesses(const struct problem *problem, size_t count, struct guess guesses[2])
{
    double before[PLANE_MAX_SIDE + 1];
    before[0] = 0;
    for (size_t i = 0; i < count; i++)
        before[i + 1] = before[i] + (isnan(problem->values[i]) ? 0 : problem->values[i]);

    for (size_t width = 1; width < count; width += (width + 1) / 2) {
        double sums[2] = {0};
        size_t starts[2] = {0};
        for (size_t i = 0; i + width <= count; i += (width + 3) / 4) {
            double sum = before[i + width] - before[i];
            if (sum > sums[0])
                sums[0] = sum, starts[0] = i;
            if (sum < sums[1])
                sums[1] = sum, starts[1] = i;
        }
        double inside = (double)width, outside = (double)(count - width);
        for (size_t i = 0; i < 2; i++) {
            double height = sums[i] / inside + sums[i] / outside;
            /* The best rectangle for a Gaussian is 2.8 sigmas wide, and 0.75 as high. */
            if (height * sums[i] > guesses[i].explained)
                guesses[i] =
                    (struct guess){{-sums[i] / outside, height / 0.75,
                                    (double)starts[i] + (inside - 1) / 2, fmax(inside / 2.8, 0.7)},
                                   height * sums[i]};
        }
    }
}

/* Returns the sum of the squared residuals, or infinity if there is no fit to be trusted. */
static double solve(struct problem *problem, size_t count, double at[PARAMETERS])
{
    double residuals[TERMS], jacobian[PARAMETERS * TERMS], work[6][TERMS];
    int evaluations, jacobians, pivots[PARAMETERS];
    int reason = lmder(evaluate, problem, TERMS, PARAMETERS, at, residuals, jacobian, TERMS, 1e-13,
                       1e-11, 0, MOST_EVALUATIONS, work[0], 1, 100, 0, &evaluations, &jacobians,
                       pivots, work[1], work[2], work[3], work[4], work[5]);
    if (reason <= 0 || evaluations >= MOST_EVALUATIONS)
        return INFINITY;

    at[SIGMA] = fabs(at[SIGMA]);
    double norm = enorm(TERMS, residuals), squares = norm * norm, points = problem->point_count;
    /* Twice the log of the likelihood ratio to a constant. Noise has a chance at every point. */
    bool stands_out =
        (points - PARAMETERS) * log(problem->squares / squares) > 20 + 2 * log(points);
    bool is_inside = at[CENTER] >= 0 && at[CENTER] <= (double)(count - 1);
    return stands_out && is_inside && at[SIGMA] >= LEAST_SIGMA && at[SIGMA] <= (double)count
               ? squares
               : INFINITY;
}

struct gaussian gaussian_fit(double *profile, size_t count, double start)
{
    struct problem problem = {profile, round_up(count, 2)};
    double base = profile[0], mean = 0; /* From the first, so that a flat one is exactly 0. */
    for (size_t i = 0; i < count; i++) {
        mean += isnan(profile[i]) ? 0 : profile[i] - base;
        problem.point_count += !isnan(profile[i]);
    }
    mean = base + mean / problem.point_count;
    for (size_t i = 0; i < count; i++) {
        profile[i] -= mean;
        problem.squares += isnan(profile[i]) ? 0 : profile[i] * profile[i];
    }
    profile[count] = NAN;

    struct guess guesses[2] = {{{0}}};
    if (problem.point_count > PARAMETERS)
        find_guesses(&problem, count, guesses);
    struct gaussian best = {NAN, NAN, NAN, NAN, NAN};
    double least = INFINITY;
    /* A peak near one end looks much like a dip at the other, so then both are tried. */
    for (struct guess *guess = guesses; guess < guesses + COUNT_OF(guesses); guess++) {
        if (guess->explained <= 0.75 * fmax(guesses[0].explained, guesses[1].explained))
            continue;
        double *at = guess->at, squares = solve(&problem, count, at);
        if (squares < least)
            best = (struct gaussian){start + at[CENTER], at[SIGMA], at[AMPLITUDE],
                                     mean + at[OFFSET], sqrt(squares / problem.point_count)};
        least = fmin(least, squares);
    }
    return best;
}
