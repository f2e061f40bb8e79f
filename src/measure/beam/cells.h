/* An ROI in one frame as a grid of cells, which is all that the search for its beam reads.
 * Coordinates are in pixels, from the centre of the first cell's first pixel.
 *
 * Threads: a grid is working memory for one frame at a time. Nothing here allocates. */
#pragma once

#include <math.h>

#include "base/common.h"
#include "measure/beam/sums.h"

#define CELL_CENTRE ((CELL_SIDE - 1) / 2.0)
#define CELL_VARIANCE ((CELL_SIDE * CELL_SIDE - 1) / 12.0) /* Of its pixels' x. */

/* Each array of floats has this many to spare after a row, for the last vector. */
enum { SPARE_FLOATS = 4 };

/* From `first` up to `end`, in cells. */
struct cell_range {
    int first, end;
};

/* One term of the background for each row, or each column, and the sums that fit it. */
struct background_terms {
    float *values, *sums, *counts;
    float *slopes; /* Of the values, for each pixel. */
};

/* The level of a pixel without the beam: a term for its row of cells, one for its column, and a
 * multiple of x * y. That holds any slope or bowl, and the stripe that smear draws. */
struct background_model {
    struct cell_range rows, columns; /* Where it is valid. */
    struct background_terms by_row, by_column;
    float twist;
    double noise; /* The standard deviation of a cell's level about the model. */
};

struct cell_grid {
    int columns, rows;
    double left, top, right, bottom; /* The ROI's outermost pixels. */
    double full_scale;
    struct cell_sums *sums;
    struct cell_sums *shapes; /* The sums if each of the ROI's pixels were 1. */
    float *levels;            /* The mean of each cell's pixels; NaN if it has none. */
    float *bright, *surround; /* Working memory, each with a float for a cell. */
    struct cell_range *holes; /* For each row of `surround`: whole vectors inside the window. */
    struct background_model background;
};

static inline size_t cell_index(const struct cell_grid *grid, int column, int row)
{
    return (size_t)row * (size_t)grid->columns + (size_t)column;
}

/* A centre and a matrix of second moments. As a region, it has the cells whose centres are within
 * one standard deviation. */
struct ellipse {
    double x, y, xx, yy, xy;
};

/* Of `count` cells in a line, those whose centres are within `reach` of `middle`. */
static inline struct cell_range cells_around(double middle, double reach, int count)
{
    double first = ceil((middle - reach - CELL_CENTRE) / CELL_SIDE);
    double end = floor((middle + reach - CELL_CENTRE) / CELL_SIDE) + 1;
    return (struct cell_range){first > 0 ? (int)MIN(first, count) : 0,
                               end > 0 ? (int)MIN(end, count) : 0};
}

/* The columns that a region has in one row. */
static inline struct cell_range cells_in_row(const struct cell_grid *grid,
                                             const struct ellipse *region, int row)
{
    double dy = row * CELL_SIDE + CELL_CENTRE - region->y, slant = region->xy / region->yy;
    double square = (1 - dy * dy / region->yy) * (region->xx - slant * region->xy);
    return square > 0 ? cells_around(region->x + slant * dy, sqrt(square), grid->columns)
                      : (struct cell_range){0, 0};
}

static inline float from_middle(struct cell_range range, int index)
{
    return (float)index - (float)(range.first + range.end - 1) / 2;
}

static inline double background_at(const struct background_model *model, int column, int row)
{
    return (double)model->by_row.values[row] + model->by_column.values[column] +
           model->twist * from_middle(model->columns, column) * from_middle(model->rows, row);
}

/* Fits the grid's `background` to the cells around a window. False if there are too few. */
MUST_USE bool background_fit(struct cell_grid *grid, const struct ellipse *window);

struct beam {
    struct ellipse moments;
    double power;
};

/* The variances along the long axis and the short one. */
static inline void axes_of(const struct ellipse *moments, double *major, double *minor)
{
    double mean = (moments->xx + moments->yy) / 2, half = (moments->xx - moments->yy) / 2;
    double excess = sqrt(half * half + moments->xy * moments->xy);
    *major = mean + excess;
    *minor = mean - excess;
}

/* From the grid's `sums` and `levels`. False if there is no beam that can be measured. */
MUST_USE bool beam_find(struct cell_grid *grid, struct beam *beam);
