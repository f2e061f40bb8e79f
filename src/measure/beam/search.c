/* Finds the beam in a grid of cells: a first guess from the brightest cells, then windows until
 * one settles, then the checks. docs/reference/beam.md describes the method and its limits. */
#include "measure/beam/cells.h"

enum {
    CELL_PIXELS = CELL_SIDE * CELL_SIDE,
    MOST_WINDOWS = 12,
    /* In standard deviations. The page's overlay repeats it. */
    WINDOW_SIGMAS = 5,
    FREE_PIXELS = 2 * CELL_SIDE,
    /* Far enough to reach from one lobe of a mode to the next. */
    GATHERING_SIGMAS = 10,
    BEAM_SIGMAS = 3, /* This much must lie in the ROI. */
};
#define LEAST_WINDOW_SIGMAS 3.5
#define SETTLED_CHANGE 0.01 /* Of a diameter. */
/* The standard error of a diameter, as a share of it. A step of the window about halves it. */
#define WANTED_ERROR 0.01
#define MOST_ERROR 0.03
#define WINDOW_STEP 0.75
/* A window that is smaller or larger by RIM must give nearly the same diameters. */
#define RIM 0.2
#define MOST_INNER_CHANGE 0.1
#define MOST_OUTER_CHANGE 0.04
#define MOST_GROWTH 1.5 /* From the first guess. More means that faint light sets the size. */
#define MOST_RIVAL 0.5  /* Of the bright cells outside the window, to those inside. */
#define MOST_SATURATED (1.0 / 3) /* Of the power. It makes a Gaussian 4% too wide. */

/* A region of so many standard deviations, widened for the cells that its edge cuts. */
static struct ellipse region_of(const struct ellipse *beam, double sigmas)
{
    double square = sigmas * sigmas;
    return (struct ellipse){beam->x, beam->y, square * beam->xx + CELL_PIXELS,
                            square * beam->yy + CELL_PIXELS, square * beam->xy};
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are declared here. */
#define FOR_EACH_ROW(row, grid, region)                                                            \
    for (struct cell_range row = cells_around((region)->y, sqrt((region)->yy), (grid)->rows);      \
         row.first < row.end; row.first++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Sums of weights times powers of x and y. */
struct weighted {
    double w, wx, wy, wxx, wyy, wxy;
};

/* Adds `part`, whose coordinates are counted from (x, y). */
static inline void add_at(struct weighted *total, struct weighted part, double x, double y)
{
    total->w += part.w;
    total->wx += part.wx + x * part.w;
    total->wy += part.wy + y * part.w;
    total->wxx += part.wxx + x * (2 * part.wx + x * part.w);
    total->wyy += part.wyy + y * (2 * part.wy + y * part.w);
    total->wxy += part.wxy + x * part.wy + y * (part.wx + x * part.w);
}

/* With x and y counted from its middle. */
static inline struct weighted even_cell(double level)
{
    double w = level * CELL_PIXELS;
    return (struct weighted){.w = w, .wxx = w * CELL_VARIANCE, .wyy = w * CELL_VARIANCE};
}

static struct beam beam_of(struct weighted sums)
{
    double x = sums.wx / sums.w, y = sums.wy / sums.w;
    return (struct beam){
        {x, y, sums.wxx / sums.w - x * x, sums.wyy / sums.w - y * y, sums.wxy / sums.w - x * y},
        sums.w};
}

/* Fills `bright` with the levels less the least of each row, and then less the least of each
 * column. That needs no knowledge of the beam, and leaves nothing of a slope or of smear. */
static void flatten(struct cell_grid *grid)
{
    float *column_least = grid->background.by_column.values;
    for (int i = 0; i < grid->columns; i++)
        column_least[i] = INFINITY;
    for (int row = 0; row < grid->rows; row++) {
        const float *levels = grid->levels + cell_index(grid, 0, row);
        float *bright = grid->bright + cell_index(grid, 0, row), least = INFINITY;
        for (int i = 0; i < grid->columns; i++)
            least = MIN(levels[i], least); /* Passes over a NaN. */
        for (int i = 0; i < grid->columns; i++) {
            bright[i] = levels[i] - least;
            column_least[i] = MIN(bright[i], column_least[i]);
        }
    }
    for (int row = 0; row < grid->rows; row++) {
        float *bright = grid->bright + cell_index(grid, 0, row);
        for (int i = 0; i < grid->columns; i++)
            bright[i] = MAX(bright[i] - column_least[i], 0);
    }
}

/* Finds the brightest two by two cells, and clears `bright` below half of their largest. Returns
 * the power that is left. */
static double keep_bright_cells(struct cell_grid *grid, struct ellipse *peak)
{
    float best = 0, half = INFINITY;
    for (int row = 0; row + 1 < grid->rows; row++) {
        const float *upper = grid->bright + cell_index(grid, 0, row),
                    *lower = upper + grid->columns;
        for (int i = 0; i + 1 < grid->columns; i++) {
            float sum = (upper[i] + lower[i]) + (upper[i + 1] + lower[i + 1]);
            if (sum <= best)
                continue;
            best = sum;
            half = MAX(MAX(upper[i], lower[i]), MAX(upper[i + 1], lower[i + 1])) / 2;
            *peak = (struct ellipse){(i + 1) * CELL_SIDE - 0.5, (row + 1) * CELL_SIDE - 0.5};
        }
    }
    double power = 0;
    for (size_t i = 0; i < cell_index(grid, 0, grid->rows); i++) {
        if (grid->bright[i] >= half)
            power += grid->bright[i] * CELL_PIXELS;
        else
            grid->bright[i] = 0;
    }
    return power;
}

static struct weighted sum_bright(const struct cell_grid *grid, struct ellipse region)
{
    struct weighted sums = {0};
    FOR_EACH_ROW (row, grid, &region) {
        const float *bright = grid->bright + cell_index(grid, 0, row.first);
        struct cell_range columns = cells_in_row(grid, &region, row.first);
        for (int i = columns.first; i < columns.end; i++) {
            if (bright[i] > 0)
                add_at(&sums, even_cell(bright[i]), i * CELL_SIDE + CELL_CENTRE,
                       row.first * CELL_SIDE + CELL_CENTRE);
        }
    }
    return sums;
}

/* Gathers the bright cells that can be reached from the peak. */
static struct ellipse guess(const struct cell_grid *grid, struct ellipse peak)
{
    struct beam core = {peak};
    for (int i = 0; i < MOST_WINDOWS; i++) {
        struct weighted sums = sum_bright(grid, region_of(&core.moments, GATHERING_SIGMAS));
        if (sums.w <= core.power)
            break;
        core = beam_of(sums);
    }
    /* A Gaussian has three times the variance of its upper half, and a top hat the same. */
    struct ellipse *own = &core.moments;
    return (struct ellipse){own->x, own->y, 2 * own->xx, 2 * own->yy, 2 * own->xy};
}

/* In standard deviations: the largest window that leaves some of each row and column free. */
static double room_around(const struct cell_grid *grid, const struct ellipse *beam)
{
    double across = MAX(beam->x - grid->left, grid->right - beam->x) - FREE_PIXELS;
    double down = MAX(beam->y - grid->top, grid->bottom - beam->y) - FREE_PIXELS;
    return MIN(across / sqrt(beam->xx), down / sqrt(beam->yy));
}

/* Adds some cells of a row, less the background. Each is an even cell at its level, plus the detail
 * by which its pixels differ from that. So pixels that the ROI lacks count as the others' mean. */
static void add_cells(struct weighted *total, const struct cell_grid *grid, int row, int first,
                      int end)
{
    const struct background_model *model = &grid->background;
    const struct cell_sums *own = grid->sums + cell_index(grid, first, row);
    const struct cell_sums *shape = grid->shapes + cell_index(grid, first, row);
    const float *levels = grid->levels + cell_index(grid, 0, row);
    /* The parts of background_at that a row shares. */
    double twist = (double)model->twist * from_middle(model->rows, row);
    double base = model->by_row.values[row] + twist * from_middle(model->columns, 0);
    double slope_y = model->by_row.slopes[row], details_x = 0, details_y = 0;
    struct weighted sums = {0}; /* With x and y counted from the middle of the row's first cell. */
    for (int i = first; i < end; i++, own++, shape++) {
        if (shape->w == 0)
            continue;
        double level = levels[i], x = i * CELL_SIDE, spread = CELL_VARIANCE * shape->w;
        double w = CELL_PIXELS * (level - base - twist * i - model->by_column.values[i]);
        double detail_x = own->wx - level * shape->wx, detail_y = own->wy - level * shape->wy;
        double wx = detail_x - spread * model->by_column.slopes[i];
        double wy = detail_y - spread * slope_y;
        details_x += detail_x;
        details_y += detail_y;
        sums.w += w;
        sums.wx += wx + x * w;
        sums.wy += wy;
        sums.wxx += own->wxx - level * shape->wxx + x * (2 * wx + x * w);
        sums.wyy += own->wyy - level * shape->wyy;
        sums.wxy += own->wxy - level * shape->wxy + x * wy;
    }
    sums.wxx += CELL_VARIANCE * sums.w - 2 * CELL_CENTRE * details_x;
    sums.wyy += CELL_VARIANCE * sums.w - 2 * CELL_CENTRE * details_y;
    sums.wxy -= CELL_CENTRE * (details_x + details_y);
    add_at(total, sums, CELL_CENTRE, row * CELL_SIDE + CELL_CENTRE);
}

/* Adds the cells of `region` that are not in `hole`, which lies within it or is NULL. */
static struct weighted with_region(struct weighted total, const struct cell_grid *grid,
                                   const struct ellipse *region, const struct ellipse *hole)
{
    FOR_EACH_ROW (row, grid, region) {
        struct cell_range own = cells_in_row(grid, region, row.first);
        struct cell_range gap =
            hole ? cells_in_row(grid, hole, row.first) : (struct cell_range){0, 0};
        add_cells(&total, grid, row.first, own.first, gap.first);
        add_cells(&total, grid, row.first, MAX(own.first, gap.end), own.end);
    }
    return total;
}

/* False if the sums cannot be a beam's, or it is less than four pixels wide. */
static bool find_moments(struct weighted sums, struct beam *beam)
{
    double major, minor;
    *beam = beam_of(sums);
    axes_of(&beam->moments, &major, &minor);
    return sums.w > 0 && minor >= 1;
}

/* The larger change of the two diameters, as a share. */
static double change_between(const struct ellipse *a, const struct ellipse *b)
{
    double a_major, a_minor, b_major, b_minor;
    axes_of(a, &a_major, &a_minor);
    axes_of(b, &b_major, &b_minor);
    return MAX(fabs(sqrt(a_major / b_major) - 1), fabs(sqrt(a_minor / b_minor) - 1));
}

/* Of a diameter, as a share of it. A cell at x adds its noise to the variance with the weight
 * x^2 / variance - 1. The root halves that error, and the background's fit about doubles it. */
static double standard_error(const struct cell_grid *grid, const struct ellipse *window,
                             const struct beam *beam)
{
    double major, minor, window_major, window_minor;
    axes_of(&beam->moments, &major, &minor);
    axes_of(window, &window_major, &window_minor);
    double cells = M_PI * sqrt(window_major * window_minor) / CELL_PIXELS;
    double reach = window_minor / minor, mean_square = reach * reach / 8 - reach / 2 + 1;
    return grid->background.noise * CELL_PIXELS * sqrt(cells * mean_square) / beam->power;
}

static bool has_settled(const struct ellipse *before, const struct ellipse *now, double error)
{
    double dx = now->x - before->x, dy = now->y - before->y;
    double tolerance = MAX(error, SETTLED_CHANGE), shift = 4 * tolerance;
    return change_between(now, before) < tolerance &&
           dx * dx / now->xx + dy * dy / now->yy < shift * shift;
}

/* Whether the ROI has all of the beam, and not too much of that is saturated. */
static bool is_seen_whole(const struct cell_grid *grid, const struct beam *beam)
{
    const struct ellipse *own = &beam->moments;
    if (MIN(own->x - grid->left, grid->right - own->x) < BEAM_SIGMAS * sqrt(own->xx) ||
        MIN(own->y - grid->top, grid->bottom - own->y) < BEAM_SIGMAS * sqrt(own->yy))
        return false;

    struct ellipse region = region_of(own, BEAM_SIGMAS);
    double saturated = 0;
    FOR_EACH_ROW (row, grid, &region) {
        struct cell_range columns = cells_in_row(grid, &region, row.first);
        for (int i = columns.first; i < columns.end; i++) {
            size_t index = cell_index(grid, i, row.first);
            uint32_t count = grid->sums[index].w >> SATURATED_SHIFT;
            if (isnan(grid->levels[index]))
                return false;
            if (count > 0)
                saturated +=
                    count * (grid->full_scale - background_at(&grid->background, i, row.first));
        }
    }
    return saturated <= MOST_SATURATED * beam->power;
}

/* How far a rectangle of cells is from the background on average. */
static double misfit_in(const struct cell_grid *grid, struct cell_range columns,
                        struct cell_range rows)
{
    double sum = 0, count = 0;
    for (int row = rows.first; row < rows.end; row++) {
        for (int i = columns.first; i < columns.end; i++) {
            double level = grid->levels[cell_index(grid, i, row)];
            sum += isnan(level) ? 0 : level - background_at(&grid->background, i, row);
            count += !isnan(level);
        }
    }
    return fabs(sum) / MAX(count, 1);
}

/* The lines of a window without its rim. At least one of `all` is left on each side. */
static struct cell_range inside_rim(double middle, double variance, struct cell_range all)
{
    struct cell_range own = cells_around(middle, (1 - RIM) * sqrt(variance), all.end - 1);
    return (struct cell_range){MAX(own.first, all.first + 1), own.end};
}

/* Smear on one side of the beam only does not fit the background. This looks for it from the rim
 * outwards, and returns about what share it adds to a diameter if it runs on to the beam. */
static double streak_change(const struct cell_grid *grid, const struct ellipse *window,
                            const struct beam *beam)
{
    const struct ellipse *own = &beam->moments;
    struct cell_range all_x = grid->background.columns, all_y = grid->background.rows;
    struct cell_range in_x = inside_rim(window->x, window->xx, all_x);
    struct cell_range in_y = inside_rim(window->y, window->yy, all_y);
    struct cell_range core_x = cells_around(window->x, sqrt(own->xx) + CELL_CENTRE, grid->columns);
    struct cell_range core_y = cells_around(window->y, sqrt(own->yy) + CELL_CENTRE, grid->rows);
    double down = misfit_in(grid, core_x, (struct cell_range){all_y.first, in_y.first}) +
                  misfit_in(grid, core_x, (struct cell_range){in_y.end, all_y.end});
    double across = misfit_in(grid, (struct cell_range){all_x.first, in_x.first}, core_y) +
                    misfit_in(grid, (struct cell_range){in_x.end, all_x.end}, core_y);
    /* A streak is two sigmas wide, and as long as the window's radius r. Its mean x^2 is r^2 / 3.
     */
    double sigmas = sqrt(window->xx / own->xx), area = 2 * sigmas * sqrt(own->xx * own->yy);
    return MAX(down, across) * area * (sigmas * sigmas / 3 - 1) / beam->power / 2;
}

/* Moves the window until it settles, and checks what it then holds. */
static bool follow(struct cell_grid *grid, struct ellipse before, double bright_power,
                   struct beam *beam)
{
    double most_sigmas = WINDOW_SIGMAS;
    for (int i = 0; i < MOST_WINDOWS; i++, before = beam->moments) {
        double sigmas = MAX(MIN(room_around(grid, &before), most_sigmas), LEAST_WINDOW_SIGMAS);
        struct ellipse window = region_of(&before, sigmas);
        struct ellipse smaller = region_of(&before, (1 - RIM) * sigmas);
        if (!background_fit(grid, &window))
            return false;
        struct weighted inner_sums = with_region((struct weighted){0}, grid, &smaller, NULL);
        struct weighted sums = with_region(inner_sums, grid, &window, &smaller);
        if (!find_moments(sums, beam))
            return false;
        double error = standard_error(grid, &window, beam);
        if (error > WANTED_ERROR && sigmas > LEAST_WINDOW_SIGMAS) {
            most_sigmas = sigmas - WINDOW_STEP;
            continue;
        }
        if (!has_settled(&before, &beam->moments, error))
            continue;

        struct ellipse larger = region_of(&before, (1 + RIM) * sigmas);
        struct beam inner, outer;
        if (error > MOST_ERROR || !is_seen_whole(grid, beam) ||
            streak_change(grid, &window, beam) > MOST_OUTER_CHANGE + error ||
            bright_power > (1 + MOST_RIVAL) * sum_bright(grid, window).w ||
            !find_moments(inner_sums, &inner) ||
            !find_moments(with_region(sums, grid, &larger, &window), &outer) ||
            change_between(&beam->moments, &inner.moments) > MOST_INNER_CHANGE ||
            change_between(&beam->moments, &outer.moments) > MOST_OUTER_CHANGE + error)
            return false;
        /* The rim would add little to the centre but noise. */
        beam->moments.x = inner.moments.x;
        beam->moments.y = inner.moments.y;
        return true;
    }
    return false;
}

bool beam_find(struct cell_grid *grid, struct beam *beam)
{
    struct ellipse peak = {0};
    flatten(grid);
    double bright_power = keep_bright_cells(grid, &peak);
    if (bright_power == 0)
        return false;
    struct ellipse first = guess(grid, peak);
    return follow(grid, first, bright_power, beam) &&
           change_between(&beam->moments, &first) <= MOST_GROWTH;
}
