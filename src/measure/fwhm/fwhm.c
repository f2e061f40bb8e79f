/* fwhm: the width of each profile at half its height. */
#include <stdlib.h>

#include "measure/passes/passes.h"

enum { COLUMNS, ROWS }; /* Its passes. */

static const struct wire_field fields[] = {{"fwhm_x", FIELD_REAL, .dimension = DIMENSION_LENGTH},
                                           {"fwhm_y", FIELD_REAL, .dimension = DIMENSION_LENGTH}};

/* How far from the peak the profile first comes down to `level`, or NaN. `step` is 1 or -1. */
static double find_crossing(const double *profile, int count, int peak, int step, double level)
{
    for (int above = peak, i = peak + step; i >= 0 && i < count; i += step) {
        if (profile[i] <= level)
            return abs(above - peak) +
                   abs(i - above) * (profile[above] - level) / (profile[above] - profile[i]);
        if (!isnan(profile[i]))
            above = i;
    }
    return NAN;
}

/* The first and last of a box's columns and rows always have a pixel. */
static double find_width(const double *profile, int count)
{
    double least = profile[0];
    int peak = 0;
    for (int i = 1; i < count; i++) {
        least = profile[i] < least ? profile[i] : least;
        peak = profile[i] > profile[peak] ? i : peak;
    }
    double half = (least + profile[peak]) / 2;
    return find_crossing(profile, count, peak, -1, half) +
           find_crossing(profile, count, peak, 1, half);
}

static void derive(const struct reading *reading, void *out)
{
    double profile[PLANE_MAX_SIDE], *widths = out;
    columns_find_means(reading, COLUMNS, profile);
    widths[0] = find_width(profile, (int)reading->roi->box.width);
    rows_find_means(reading, ROWS, profile);
    widths[1] = find_width(profile, (int)reading->roi->box.height);
}

const struct measure measure_fwhm = {
    .name = "fwhm",
    .passes = {[COLUMNS] = {&columns_pass}, [ROWS] = {&rows_pass}},
    .fields = fields,
    .field_count = COUNT_OF(fields),
    .derive = derive,
    .create = columns_count_pixels,
    .destroy = free,
};
