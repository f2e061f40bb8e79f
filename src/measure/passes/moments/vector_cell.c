/* The moments pass for a small rectangle, such as a cell of a fine grid. It is one strip, whose
 * sums stay in registers, and whose totals fit in 32 bits. Bytes are widened to words. */
#include "measure/passes/moments/strip.h"

_Static_assert(LANES <= 16 && SMALL_TILE_ROWS <= 32, "see the bounds in this file");

struct cell {
    struct block block;
    struct strip strip;
    struct column_pairs triangle;
    const uint8_t *pixels; /* Of the next row. */
    words mask;
};

SPECIALISED void add_row(struct cell *cell)
{
    words values =
        cell->block.sample_bytes == 2 ? words_at(cell->pixels) : widen_bytes(cell->pixels);
    add_word_row(&cell->block, &cell->strip, &cell->triangle, values, cell->mask);
    cell->pixels += cell->block.stride;
}

/* Each row prefetches a line. In one burst they would keep the rows' own loads waiting. */
SPECIALISED void add_rows(struct cell *cell, const struct cpu_frame *frame, const struct tile *tile)
{
    struct fetch fetch = *frame->fetch;
    size_t rows = tile->span_count, due = fetch_lines_due(&fetch, tile->pixel_count);
    for (; due > rows; due--)
        __builtin_prefetch(frame->pixels + *fetch.next++);
    for (; due > 0; due--, rows--) {
        __builtin_prefetch(frame->pixels + *fetch.next++);
        add_row(cell);
    }
    for (; rows > 0; rows--)
        add_row(cell);
    frame->fetch->next = fetch.next;
}

SPECIALISED void finish_weights(const struct cell *cell, const struct tile *tile,
                                struct tile_moments *moments)
{
    uint32_t rows = tile->span_count;
    longs x = evens(columns_from(0)), odd = cell->strip.w.odd;
    longs w = pairs_total(cell->strip.w), wd = pairs_total(cell->strip.wd), wx = w * x + odd;
    /* The triangle's total passes 32 bits, but lies within 2^30 of wd's times a third of the rows.
     */
    longs rest = pairs_total(cell->triangle) - wd * (rows / 3);
    /* The largest total is that of x d: 65535 * 120 * 496, just below 2^32. */
    four_longs first = longs_totals(w, wx, (wx + odd) * x + odd, wd);
    four_longs second =
        longs_totals(wd * x + cell->strip.wd.odd, rest, pairs(cell->block.area), (longs){0});
    moments->w = first[0];
    moments->wx = first[1];
    moments->wxx = first[2];
    fill_y_moments(moments, rows, first[3], second[0],
                   (uint64_t)first[3] * (rows / 3) + (uint64_t)(int32_t)second[1]);
    moments->area = cell->block.weighting == WEIGH_ALL ? tile->pixel_count : second[2];
}

SPECIALISED void sum_cell(const struct cpu_frame *frame, const struct tile *tile,
                          const struct span *spans, void *sums, size_t sample_bytes,
                          enum weighting weighting)
{
    (void)spans;
    size_t stride = frame->plane->stride, lanes = (size_t)tile->span_count * LANES;
    struct cell cell = {{sample_bytes, stride, weighting, tile->threshold, .min = ~(words){0}},
                        .pixels = frame->pixels + tile->y * stride + tile->x * sample_bytes};
    if (tile->width == LANES) { /* A copy of the loops that masks nothing. */
        cell.mask = ~(words){0};
        add_rows(&cell, frame, tile);
    } else {
        cell.mask = first_bytes(tile->width * sizeof(uint16_t));
        add_rows(&cell, frame, tile);
    }

    struct tile_moments moments = {.min = (uint16_t)~words_largest(~cell.block.min),
                                   .max = words_largest(cell.block.max)};
    if (weighting != WEIGH_NONE)
        finish_weights(&cell, tile, &moments);
    moments.sum = weighting == WEIGH_ALL ? moments.w : sum_of_words(cell.block.sum, lanes);
    moments.squares = squares_of_words(&cell.block.squares, moments.sum, lanes);
    *(struct tile_moments *)sums = moments;
}

DEFINE_WEIGHTED_KERNEL(vector_cell_moments, sum_cell)
