/* Fits the background to the cells around a window, by least squares. Each round fits the rows and
 * then the columns, and leaves out the cells that the last round's fit was far from, such as those
 * of a reflection. */
#include <string.h>

#include "measure/beam/cells.h"

enum {
    ROBUST_ROUNDS = 5,
    LEAST_MARGIN = 4 * CELL_SIDE,
    FEWEST_CELLS = 8,
    OUTLIER_DEVIATIONS = 3,
};
#define MARGIN_SHARE 0.5 /* Of the window's reach. */
#define DEVIATION_PER_MEAN_ERROR 1.25
#define ROUNDING_NOISE (0.289 / CELL_SIDE) /* What whole numbers add to the level of a cell. */

/* The compiler may not reorder a sum of floats, so the vectors are spelled out. */
typedef float floats __attribute__((vector_size(SPARE_FLOATS * sizeof(float))));
typedef int32_t flags __attribute__((vector_size(sizeof(floats))));

static floats load(const float *place)
{
    floats loaded;
    memcpy(&loaded, place, sizeof loaded);
    return loaded;
}

static void add_to(float *place, floats values)
{
    values += load(place);
    memcpy(place, &values, sizeof values);
}

static float total(floats lanes)
{
    return (lanes[0] + lanes[1]) + (lanes[2] + lanes[3]);
}

static floats only(flags is_kept, floats values)
{
    return (floats)((flags)values & is_kept);
}

static floats absolute(floats values)
{
    return (floats)((flags)values & INT32_MAX);
}

static int past(struct cell_range hole, int column)
{
    return column == hole.first ? hole.end : column;
}

/* What one round adds up, over the cells that it keeps. */
struct round_sums {
    double count, absolute_errors, twist_errors, twist_squares;
};

/* Fits one row's term, and adds what is left to the sums for the columns and the twist. */
static void fit_row(struct cell_grid *grid, int row, float limit, struct round_sums *round)
{
    struct background_model *model = &grid->background;
    const int first = model->columns.first, end = model->columns.end;
    const float *levels = grid->surround + cell_index(grid, 0, row) + (size_t)row * SPARE_FLOATS;
    const float *columns = model->by_column.values;
    const float y = from_middle(model->rows, row), term = model->by_row.values[row];
    const float slope = model->twist * y;
    const floats ones = {1, 1, 1, 1};
    const floats x_of_zero = (floats){0, 1, 2, 3} + from_middle(model->columns, 0);
    const struct cell_range hole = grid->holes[row];

    floats sum = {0}, count = {0}, absolute_errors = {0};
    for (int i = past(hole, first); i < end; i = past(hole, i + SPARE_FLOATS)) {
        floats x = x_of_zero + (float)i;
        floats errors = load(levels + i) - load(columns + i) - term - slope * x;
        flags is_kept = absolute(errors) <= limit; /* Never for a NaN. */
        sum += only(is_kept, errors);
        count += only(is_kept, ones);
        absolute_errors += only(is_kept, absolute(errors));
    }
    model->by_row.counts[row] = total(count);
    model->by_row.sums[row] = total(sum);
    if (total(count) == 0)
        return;

    float change = total(sum) / total(count);
    floats twist_errors = {0}, twist_squares = {0};
    for (int i = past(hole, first); i < end; i = past(hole, i + SPARE_FLOATS)) {
        floats x = x_of_zero + (float)i;
        floats errors = load(levels + i) - load(columns + i) - term - slope * x;
        flags is_kept = absolute(errors) <= limit;
        errors = only(is_kept, errors - change);
        add_to(model->by_column.sums + i, errors);
        add_to(model->by_column.counts + i, only(is_kept, ones));
        twist_errors += errors * x;
        twist_squares += only(is_kept, x * x);
    }
    round->count += total(count);
    round->absolute_errors += total(absolute_errors);
    round->twist_errors += (double)total(twist_errors) * y;
    round->twist_squares += (double)total(twist_squares) * y * y;
}

/* Adds each line's mean error to its term. Lines without a cell are interpolated. */
static void update_terms(const struct background_terms *terms, struct cell_range range)
{
    float *values = terms->values;
    int last = -1; /* That had a cell. */
    for (int i = range.first; i < range.end; i++) {
        if (terms->counts[i] == 0) {
            values[i] = last < 0 ? 0 : values[last];
            continue;
        }
        values[i] += terms->sums[i] / terms->counts[i];
        for (int j = MAX(last + 1, range.first); j < i; j++)
            values[j] = last < 0 ? values[i]
                                 : values[last] + (values[i] - values[last]) * (float)(j - last) /
                                                      (float)(i - last);
        last = i;
    }
}

static void find_slopes(const struct background_terms *terms, struct cell_range range)
{
    for (int i = range.first; i < range.end; i++) {
        int before = MAX(i - 1, range.first), after = MIN(i + 1, range.end - 1);
        terms->slopes[i] = (terms->values[after] - terms->values[before]) /
                           (float)(MAX(after - before, 1) * CELL_SIDE);
    }
}

static struct cell_range with_margin(double middle, double variance, int count)
{
    double reach = sqrt(variance);
    return cells_around(middle, reach + MAX(MARGIN_SHARE * reach, LEAST_MARGIN), count);
}

/* Copies the levels to `surround`, with NaN in the window and after each row. */
static void cut_out(struct cell_grid *grid, const struct ellipse *window)
{
    struct cell_range rows = grid->background.rows, columns = grid->background.columns;
    for (int row = rows.first; row < rows.end; row++) {
        const float *levels = grid->levels + cell_index(grid, 0, row);
        float *surround = grid->surround + cell_index(grid, 0, row) + (size_t)row * SPARE_FLOATS;
        struct cell_range inside = cells_in_row(grid, window, row);
        for (int i = columns.first; i < columns.end; i++)
            surround[i] = i >= inside.first && i < inside.end ? NAN : levels[i];
        for (int i = 0; i < SPARE_FLOATS; i++)
            surround[columns.end + i] = NAN;
        int hole = columns.first +
                   (int)round_up((size_t)MAX(inside.first - columns.first, 0), SPARE_FLOATS);
        int vectors = MAX(inside.end - hole, 0) / SPARE_FLOATS;
        grid->holes[row] = (struct cell_range){hole, hole + vectors * SPARE_FLOATS};
    }
}

static void clear_columns(const struct cell_grid *grid, float *array)
{
    memset(array, 0, ((size_t)grid->columns + SPARE_FLOATS) * sizeof *array);
}

/* Fits the rows that are not `skipped`, and then the columns. */
static struct round_sums fit_round(struct cell_grid *grid, float limit, struct cell_range skipped)
{
    struct background_model *model = &grid->background;
    struct round_sums round = {0};
    clear_columns(grid, model->by_column.sums);
    clear_columns(grid, model->by_column.counts);
    for (int row = model->rows.first; row < model->rows.end; row++) {
        model->by_row.counts[row] = 0;
        if (row < skipped.first || row >= skipped.end)
            fit_row(grid, row, limit, &round);
    }
    update_terms(&model->by_row, model->rows);
    update_terms(&model->by_column, model->columns);
    return round;
}

bool background_fit(struct cell_grid *grid, const struct ellipse *window)
{
    struct background_model *model = &grid->background;
    model->columns = with_margin(window->x, window->xx, grid->columns);
    model->rows = with_margin(window->y, window->yy, grid->rows);
    cut_out(grid, window);
    clear_columns(grid, model->by_column.values);
    memset(model->by_row.values, 0, (size_t)grid->rows * sizeof(float));
    model->twist = 0;

    /* Whole rows give the columns' terms at once. Rows that the window cuts would need many rounds.
     */
    const struct cell_range none = {0, 0};
    fit_round(grid, INFINITY, cells_around(window->y, sqrt(window->yy), grid->rows));
    fit_round(grid, INFINITY, none);
    float limit = INFINITY;
    for (int i = 0; i < ROBUST_ROUNDS; i++) {
        struct round_sums round = fit_round(grid, limit, none);
        if (round.count < FEWEST_CELLS || round.twist_squares == 0)
            return false;
        model->twist += (float)(round.twist_errors / round.twist_squares);
        model->noise =
            MAX(DEVIATION_PER_MEAN_ERROR * round.absolute_errors / round.count, ROUNDING_NOISE);
        limit = (float)(OUTLIER_DEVIATIONS * model->noise);
    }
    find_slopes(&model->by_row, model->rows);
    find_slopes(&model->by_column, model->columns);
    return true;
}
