/* The moments pass for a small rectangle, such as a cell of a fine grid. A strip's sums stay in
 * registers from top to bottom, and all totals fit in 32 bits. Bytes are widened to words. */
#include "measure/passes/moments/strip.h"

_Static_assert(SMALL_TILE_COLUMNS <= 16 && SMALL_TILE_ROWS <= 32, "see the bounds in this file");

/* The largest total is that of `wxd`: 65535 * 120 * 496, just below 2^32. The triangle's passes
 * that, but lies within 2^30 of `wd` times a third of the rows. `rest` is the difference. */
struct weighted {
    longs w, wx, wxx, wd, wxd, rest;
};

struct cell {
    struct block block;
    struct weighted sums;
    struct fetch fetch;
    const uint8_t *frame;
};

SPECIALISED words row_at(const struct block *block, const uint8_t *pixels)
{
    return block->sample_bytes == 2 ? words_at(pixels) : widen_bytes(pixels);
}

SPECIALISED void add_strip(struct cell *cell, const struct tile *tile, size_t left, size_t width)
{
    struct block *block = &cell->block;
    struct strip strip = {0};
    struct column_pairs triangle = {0};
    words mask = width == LANES ? ~(words){0} : first_bytes(width * sizeof(uint16_t));
    const uint8_t *pixels =
        cell->frame + tile->y * block->stride + (tile->x + left) * block->sample_bytes;

    /* Each row prefetches a line. In one burst they would keep the rows' own loads waiting. */
    size_t rows = tile->span_count, due = fetch_lines_due(&cell->fetch, width * rows);
    for (; due > rows; due--)
        __builtin_prefetch(cell->frame + *cell->fetch.next++);
    for (rows -= due; due > 0; due--, pixels += block->stride) {
        __builtin_prefetch(cell->frame + *cell->fetch.next++);
        add_word_row(block, &strip, &triangle, row_at(block, pixels), mask);
    }
    for (; rows > 0; rows--, pixels += block->stride)
        add_word_row(block, &strip, &triangle, row_at(block, pixels), mask);

    longs x = evens(columns_from(left)), odd = strip.w.odd;
    longs w = pairs_total(strip.w), wd = pairs_total(strip.wd), wx = w * x + odd;
    cell->sums.w += w;
    cell->sums.wx += wx;
    cell->sums.wxx += (wx + odd) * x + odd;
    cell->sums.wd += wd;
    cell->sums.wxd += wd * x + strip.wd.odd;
    cell->sums.rest += pairs_total(triangle) - wd * (tile->span_count / 3U);
}

SPECIALISED void finish_weights(const struct cell *cell, const struct tile *tile,
                                struct tile_moments *moments)
{
    struct weighted sums = cell->sums;
    four_longs first = longs_totals(sums.w, sums.wx, sums.wxx, sums.wd);
    four_longs second = longs_totals(sums.wxd, sums.rest, pairs(cell->block.area), (longs){0});
    moments->w = first[0];
    moments->wx = first[1];
    moments->wxx = first[2];
    fill_y_moments(moments, tile->span_count, first[3], second[0],
                   (uint64_t)first[3] * (tile->span_count / 3U) + (uint64_t)(int32_t)second[1]);
    moments->area = cell->block.weighting == WEIGH_ALL ? tile->pixel_count : second[2];
}

SPECIALISED void sum_cell(const struct cpu_frame *frame, const struct tile *tile,
                          const struct span *spans, void *sums, size_t sample_bytes,
                          enum weighting weighting)
{
    (void)spans;
    struct cell cell = {
        {sample_bytes, frame->plane->stride, weighting, tile->threshold, .min = ~(words){0}},
        .fetch = *frame->fetch,
        .frame = frame->pixels};
    size_t left = 0;
    if ((size_t)LANES < SMALL_TILE_COLUMNS && tile->width > LANES) { /* NEON needs two strips. */
        add_strip(&cell, tile, 0, LANES);
        left = LANES;
    }
    if (tile->width - left == LANES) /* A copy of the loops that masks nothing. */
        add_strip(&cell, tile, left, LANES);
    else
        add_strip(&cell, tile, left, tile->width - left);
    frame->fetch->next = cell.fetch.next;

    size_t lanes = (left + LANES) * tile->span_count;
    struct tile_moments moments = {.min = (uint16_t)~words_largest(~cell.block.min),
                                   .max = words_largest(cell.block.max)};
    if (weighting != WEIGH_NONE)
        finish_weights(&cell, tile, &moments);
    moments.sum = weighting == WEIGH_ALL ? moments.w : sum_of_words(cell.block.sum, lanes);
    moments.squares = squares_of_words(&cell.block.squares, moments.sum, lanes);
    *(struct tile_moments *)sums = moments;
}

DEFINE_WEIGHTED_KERNEL(vector_cell_moments, sum_cell)
