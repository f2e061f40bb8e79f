/* Summing a strip, which is one vector's columns of a rectangle, downwards. Three running sums
 * weigh a pixel by 1, by its distance d from the last row, and by d (d - 1) / 2, with no
 * multiplication. Each column's x comes in once, at the end of the tile. */
#pragma once

#include "measure/passes/moments/kernels.h"
#include "measure/passes/moments/squares.h"

/* The sums of the two columns in each 32-bit lane. `both` takes their pixels as one number and
 * wraps, which saves masking the even one. */
struct column_pairs {
    longs both, odd;
};

/* The columns of one vector of words. A column's `wd` is at most 65535 * 2016. A vector of bytes
 * makes two strips: its even columns, and its odd ones. */
struct strip {
    struct column_pairs w, wd;
};

struct block {
    size_t sample_bytes, stride;
    enum weighting weighting;
    uint16_t threshold;
    words min, max; /* In lanes of a pixel's width. */
    words area;
    longs sum;
    struct squares squares;
    quads triangle;
    /* 8 bits: the three running sums of all the strips together. At most 128 * 255 * 41664. */
    longs all_w, all_wd, all_triangle;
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

SPECIALISED words weights_of(struct block *block, words values)
{
    if (block->weighting != WEIGH_ABOVE_THRESHOLD)
        return values;
    words is_lit = (words)(values >= block->threshold);
    block->area -= is_lit;
    return values & is_lit;
}

SPECIALISED void add_word_row(struct block *block, struct strip *strip,
                              struct column_pairs *triangle, words values, words mask)
{
    block->min = words_min(block->min, values | ~mask);
    values &= mask;
    block->max = words_max(block->max, values);
    squares_add_words(&block->squares, values);
    if (block->weighting != WEIGH_ALL) /* Then the weights add up to the sum anyway. */
        block->sum = sum_add_words(block->sum, values);

    pairs_add(triangle, strip->wd, 1);
    pairs_add(&strip->wd, strip->w, 1);
    pairs_add(&strip->w, pairs_of(weights_of(block, values)), 1);
}

/* From `w` and `wx`, and the sums of the weights times d, x d and d (d - 1) / 2. */
SPECIALISED void fill_y_moments(struct tile_moments *moments, uint32_t rows, uint64_t wd,
                                uint64_t wxd, uint64_t triangle)
{
    uint64_t last = rows - 1;
    moments->wy = last * moments->w - wd;
    moments->wyy = last * (moments->wy - wd) + 2 * triangle + wd;
    moments->wxy = last * moments->wx - wxd;
}
