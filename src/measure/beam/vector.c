#include "roi/vector.h"
#include "measure/beam/sums.h"

enum { CELLS = LANES / CELL_SIDE }; /* In a vector. */
_Static_assert(CELL_SIDE == 8 && CELLS <= 2, "two folds of pairs must make a cell");

/* The sums down one vector's columns, in one row of cells: first the even columns, then the odd. */
struct column_sums {
    longs w[2], wy[2], wyy;
    words saturated;
};

SPECIALISED words clamped_at(const struct cpu_frame *frame, const struct run *run, size_t x,
                             size_t sample_bytes)
{
    struct run left = *run, right = *run, above = *run, below = *run;
    left.offset -= sample_bytes;
    right.offset += sample_bytes;
    above.offset -= frame->plane->stride;
    below.offset += frame->plane->stride;
    words a = run_load(&left, frame->pixels, x, sample_bytes);
    words b = run_load(&right, frame->pixels, x, sample_bytes);
    words c = run_load(&above, frame->pixels, x, sample_bytes);
    words d = run_load(&below, frame->pixels, x, sample_bytes);
    words low_ab = words_min(a, b), high_ab = words_max(a, b);
    words low_cd = words_min(c, d), high_cd = words_max(c, d);
    words least = words_min(low_ab, low_cd), largest = words_max(high_ab, high_cd);
    words second = words_max(words_min(high_ab, high_cd), words_max(low_ab, low_cd));
    /* Bounded so that nothing wraps. At the bound, the limit is past any sample anyway. */
    words range = words_min(second - least, (words){0} + UINT16_MAX / NEIGHBOUR_RANGES);
    largest = second + words_min(largest - second, range * NEIGHBOUR_RANGES + NEIGHBOUR_SLACK);
    return words_min(words_max(run_load(run, frame->pixels, x, sample_bytes), least), largest);
}

/* Adds neighbouring lanes of `a`, and then those of `b`. */
SPECIALISED longs fold(longs a, longs b)
{
    return longs_even(a, b) + longs_odd(a, b);
}

SPECIALISED struct cell_sums cell_in(longs low, longs high, int i)
{
    return (struct cell_sums){low[i],  low[CELLS + i], low[2 * CELLS + i], low[3 * CELLS + i],
                              high[i], high[CELLS + i]};
}

/* Writes a row of cells, and clears the columns' sums. */
static void write_cells(struct column_sums *columns, size_t count, struct cell_sums *cells)
{
    const longs even = evens(columns_from(0)) % CELL_SIDE, odd = even + 1;
    for (size_t first = 0; first < count; first += CELLS, columns++) {
        longs even_wx = columns->w[0] * even, odd_wx = columns->w[1] * odd;
        longs w = columns->w[0] + columns->w[1] + (pairs(columns->saturated) << SATURATED_SHIFT);
        longs wxy = columns->wy[0] * even + columns->wy[1] * odd;
        longs low = fold(fold(w, even_wx + odd_wx),
                         fold(columns->wy[0] + columns->wy[1], even_wx * even + odd_wx * odd));
        longs halves = fold(columns->wyy, wxy), high = fold(halves, halves);
        cells[first] = cell_in(low, high, 0);
        if (CELLS > 1 && first + 1 < count)
            cells[first + 1] = cell_in(low, high, CELLS - 1);
        /* Member by member, since the compiler would clear the struct with a slow string store. */
        columns->w[0] = columns->w[1] = columns->wy[0] = columns->wy[1] = columns->wyy = (longs){0};
        columns->saturated = (words){0};
    }
}

SPECIALISED void sum_cells(const struct cpu_frame *frame, const struct tile *tile,
                           const struct span *spans, void *sums, size_t sample_bytes)
{
    struct column_sums columns[NARROW_TILE_COLUMNS / LANES];
    size_t count = TILE_CELL_COLUMNS(*tile), next = 0;
    memset(columns, 0, (count * CELL_SIDE + LANES - 1) / LANES * sizeof columns[0]);
    struct tile aligned = *tile;
    aligned.x = (uint16_t)(tile->x / CELL_SIDE * CELL_SIDE);
    aligned.y = (uint16_t)(tile->y / CELL_SIDE * CELL_SIDE);
    const struct cpu_frame own = *frame;

    for (size_t row = 0; row < TILE_CELL_ROWS; row++) {
        size_t end_y = aligned.y + (row + 1) * CELL_SIDE;
        for (; next < tile->span_count && spans[next].y < end_y; next++) {
            struct run run = run_of(&own, &aligned, spans + next, sample_bytes);
            uint32_t y = run.y % CELL_SIDE;
            for (size_t x = run.first; x < run.end; x += LANES) {
                words values = clamped_at(&own, &run, x, sample_bytes) & run_mask(&run, x);
                longs even_wy = evens(values) * y, odd_wy = odds(values) * y;
                struct column_sums *column = &columns[x / LANES];
                column->w[0] += evens(values);
                column->w[1] += odds(values);
                column->wy[0] += even_wy;
                column->wy[1] += odd_wy;
                column->wyy += (even_wy + odd_wy) * y;
                column->saturated -= (words)(values >= aligned.threshold);
            }
        }
        write_cells(columns, count, (struct cell_sums *)sums + row * count);
    }
}

DEFINE_KERNEL(vector_beam, sum_cells)
