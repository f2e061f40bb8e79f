/* The moments pass for a tile that is a whole rectangle, which needs no work for each row.
 *
 * A band of rows is read one vector's columns at a time, downwards. Three running sums then weigh a
 * pixel by 1, by its distance d from the last row, and by d (d - 1) / 2, with no multiplication.
 * Each column's x comes in once, at the end of the tile. */
#include "cpu/vector/squares.h"

enum { BAND_ROWS = 8 };
_Static_assert(MOMENTS_TILE_SPANS <= 64 && TILE_COLUMNS <= 512, "see the bounds in this file");

/* The sums of two neighbouring columns. `both` takes their pixels as one 32-bit number and wraps,
 * which saves masking the even one. */
struct column_pairs {
    longs both, odd;
};

/* Of one vector's columns. A column's `wd` is at most 65535 * 2016. */
struct strip {
    struct column_pairs w, wd;
};

struct block {
    size_t sample_bytes, stride, lookahead;
    enum weighting weighting;
    uint16_t threshold;
    words min, max, area;
    longs sum;
    struct squares squares;
    quads triangle;
};

struct band {
    const uint8_t *pixels;
    uint32_t rows;
    size_t offset;               /* Of the vector that is being read. */
    const uint8_t *const *ahead; /* For each row, a span that is still to come. */
};

SPECIALISED void pairs_add(struct column_pairs *sums, struct column_pairs more, uint32_t times)
{
    sums->both += more.both * times;
    sums->odd += more.odd * times;
}

SPECIALISED struct column_pairs pairs_of(words values)
{
    return (struct column_pairs){(longs)values, odds(values)};
}

SPECIALISED longs pairs_total(struct column_pairs sums)
{
    return sums.both - (sums.odd << 16) + sums.odd;
}

/* Adds a vector to the statistics, and returns its weights. */
SPECIALISED words take_vector(struct block *block, const struct band *band, size_t row, words mask)
{
    const uint8_t *pixels = band->pixels + band->offset + row * block->stride;
    __builtin_prefetch(band->ahead[row] + band->offset);
    words values = block->sample_bytes == 2 ? words_at(pixels) : widen_bytes(pixels);
    block->min = words_min(block->min, values | ~mask);
    values &= mask;
    block->max = words_max(block->max, values);
    squares_add(&block->squares, values, block->sample_bytes);
    if (block->weighting != WEIGH_ALL) /* Then the weights add up to the sum anyway. */
        block->sum = sum_add(block->sum, values, block->sample_bytes);
    if (block->weighting != WEIGH_ABOVE_THRESHOLD)
        return values;

    words is_lit = (words)(values >= block->threshold);
    block->area -= is_lit;
    return values & is_lit;
}

SPECIALISED void add_word_band(struct block *block, struct strip *strip, const struct band *band,
                               words mask)
{
    struct strip sums = *strip;
    struct column_pairs triangle = {0}; /* At most 2 * 8 * 65535 * 2016 together. */
    for (size_t row = 0; row < band->rows; row++) {
        pairs_add(&triangle, sums.wd, 1);
        pairs_add(&sums.wd, sums.w, 1);
        pairs_add(&sums.w, pairs_of(take_vector(block, band, row, mask)), 1);
    }
    *strip = sums;
    block->triangle = add_widened(block->triangle, pairs_total(triangle));
}

/* A band's own sums of 8-bit pixels fit in 16 bits. */
SPECIALISED void add_byte_band(struct block *block, struct strip *strip, const struct band *band,
                               words mask)
{
    words w = {0}, wd = {0}, own_triangle = {0};
    for (size_t row = 0; row < band->rows; row++) {
        own_triangle += wd;
        wd += w;
        w += take_vector(block, band, row, mask);
    }
    uint32_t rows = band->rows;
    struct column_pairs triangle = pairs_of(own_triangle);
    pairs_add(&triangle, strip->wd, rows);
    pairs_add(&triangle, strip->w, rows * (rows - 1) / 2);
    pairs_add(&strip->wd, strip->w, rows);
    pairs_add(&strip->wd, pairs_of(wd), 1);
    pairs_add(&strip->w, pairs_of(w), 1);
    block->triangle = add_widened(block->triangle, pairs_total(triangle));
}

SPECIALISED void add_strip(struct block *block, struct strip *strip, const struct band *band,
                           words mask)
{
    if (block->weighting == WEIGH_NONE) {
        for (size_t row = 0; row < band->rows; row++)
            take_vector(block, band, row, mask);
    } else if (block->sample_bytes == 2) {
        add_word_band(block, strip, band, mask);
    } else {
        add_byte_band(block, strip, band, mask);
    }
}

SPECIALISED void add_band(struct block *block, struct strip *strips, const uint8_t *frame,
                          const struct tile *tile, const struct span *spans, uint32_t rows)
{
    size_t sample_bytes = block->sample_bytes, width = tile->width;
    const uint8_t *ahead[BAND_ROWS];
    for (size_t row = 0; row < rows; row++) {
        const struct span *later = spans + block->lookahead + row;
        ahead[row] = span_pixels(frame, block->stride, later, sample_bytes);
        __builtin_prefetch(ahead[row] + later->length * sample_bytes - 1);
    }

    struct band band = {span_pixels(frame, block->stride, spans, sample_bytes), rows, 0, ahead};
    size_t x = 0;
    for (; x + LANES <= width; x += LANES, band.offset += LANES * sample_bytes)
        add_strip(block, strips++, &band, ~(words){0});
    if (x < width)
        add_strip(block, strips, &band, (words)(columns_from(x) < (uint16_t)width));
}

SPECIALISED void finish_weights(const struct block *block, const struct strip *strips,
                                const struct tile *tile, struct tile_moments *moments)
{
    longs w = {0}, odd = {0};
    quads wx = {0}, wxx = {0}, wd = {0}, wxd = {0};
    for (size_t left = 0; left < tile->width; left += LANES, strips++) {
        /* With x the even column: x^2 even + (x + 1)^2 odd = x (x pair + 2 odd) + odd. The
         * bracket is at most 1022 * 64 * 65535, just below 2^32. */
        longs x = evens(columns_from(left)), pair = pairs_total(strips->w);
        longs pair_d = pairs_total(strips->wd), pair_x = pair * x;
        w += pair;
        odd += strips->w.odd;
        wx = add_widened(wx, pair_x);
        wxx = add_products(wxx, x, pair_x + 2 * strips->w.odd);
        wd = add_widened(wd, pair_d);
        wxd = add_widened(add_products(wxd, x, pair_d), strips->wd.odd);
    }

    uint64_t last = tile->span_count - 1U, d = quads_total(wd);
    moments->w = longs_total(w);
    moments->wx = quads_total(wx) + longs_total(odd);
    moments->wxx = quads_total(wxx) + longs_total(odd);
    moments->wy = last * moments->w - d;
    moments->wyy = last * (moments->wy - d) + 2 * quads_total(block->triangle) + d;
    moments->wxy = last * moments->wx - quads_total(wxd);
    moments->area =
        block->weighting == WEIGH_ALL ? tile->pixel_count : longs_total(pairs(block->area));
}

SPECIALISED void sum_block(const uint8_t *frame, size_t stride, const struct tile *tile,
                           const struct span *spans, void *sums, size_t sample_bytes,
                           enum weighting weighting)
{
    struct strip strips[TILE_COLUMNS / LANES];
    size_t strip_count = ((size_t)tile->width + LANES - 1) / LANES;
    /* A small tile has only the first, and memset would cost it a tenth of its time. */
    strips->w.both = strips->w.odd = strips->wd.both = strips->wd.odd = (longs){0};
    if (weighting != WEIGH_NONE && strip_count > 1)
        memset(strips + 1, 0, (strip_count - 1) * sizeof strips[0]);

    size_t lookahead = prefetch_distance(tile, sample_bytes) + BAND_ROWS;
    struct block block = {sample_bytes, stride,          MIN(lookahead, SPAN_LOOKAHEAD),
                          weighting,    tile->threshold, .min = ~(words){0}};
    uint32_t rows = tile->span_count, row = 0;
    for (; row + BAND_ROWS <= rows; row += BAND_ROWS)
        add_band(&block, strips, frame, tile, spans + row, BAND_ROWS);
    if (row < rows)
        add_band(&block, strips, frame, tile, spans + row, rows - row);

    struct tile_moments *moments = sums;
    *moments = (struct tile_moments){.min = (uint16_t)~words_largest(~block.min),
                                     .max = words_largest(block.max)};
    if (weighting != WEIGH_NONE)
        finish_weights(&block, strips, tile, moments);
    size_t lanes = strip_count * LANES * rows;
    moments->sum = weighting == WEIGH_ALL ? moments->w : sum_total(block.sum, lanes, sample_bytes);
    moments->squares = squares_total(&block.squares, moments->sum, lanes, sample_bytes);
}

DEFINE_WEIGHTED_KERNEL(vector_block_moments, sum_block)
