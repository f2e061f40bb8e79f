/* The passes that several measurements share, and the code that merges their sums. */
#pragma once

#include "measure/passes/area/sums.h"
#include "measure/passes/moments/sums.h"
#include "measure/reading.h"

extern const struct pass moments_pass;
extern const struct pass border_pass; /* The moments of the pixels that give the background. */
extern const struct pass area_pass;
extern const struct pass saturation_pass; /* The area pass on the frame before its correction. */
extern const struct pass columns_pass, rows_pass;

/* The ROI's background in this frame, or 0 without one. `border` is the index of the measurement's
 * use of border_pass. */
static inline struct fraction find_background(const struct reading *reading, size_t border)
{
    struct fraction level = reading->settings->background.level;
    FOR_EACH_TILE (part, reading, border) {
        level.numerator += ((const struct tile_moments *)part.sums)->sum;
        level.denominator += part.tile->pixel_count;
    }
    return (struct fraction){level.numerator, MAX(level.denominator, 1)};
}

static inline bool is_zero(struct fraction background)
{
    return background.numerator == 0 && background.denominator == 1;
}

/* A sum of values less that of the background under them, times the background's denominator. */
static inline wide_int less_background(struct fraction background, wide_int of_values,
                                       wide_int of_ones)
{
    if (is_zero(background))
        return of_values;
    return of_values * background.denominator - of_ones * background.numerator;
}

/* A measurement's `create`, whose state is the ROI's pixel count in each column of its box: an
 * array of uint16_t for free(). */
MUST_USE bool columns_count_pixels(const struct instance_request *request,
                                   struct instance *instance, struct error *err);

/* Fills a sum, which is below 2^30, for each column of the box. `columns` is the index of the
 * measurement's use of columns_pass. */
void columns_merge(const struct reading *reading, size_t columns, uint32_t *sums);

/* The profiles: the mean of each column or row of the box, or NaN where it has no pixel. The first
 * needs columns_count_pixels. */
void columns_find_means(const struct reading *reading, size_t use, double *means);
void rows_find_means(const struct reading *reading, size_t use, double *means);
