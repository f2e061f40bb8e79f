/* The moments pass for a tile that is a whole rectangle, which needs no work for each row.
 *
 * A band of rows is read one strip at a time. */
#include "measure/passes/moments/strip.h"

enum { BAND_ROWS = 8 };
_Static_assert(MOMENTS_TILE_SPANS <= 64 && TILE_COLUMNS <= 512, "see the bounds in this file");

/* Two rows at a time; with more, gcc reorders the sums and runs out of registers. */
#if __GNUC__ >= 8
#define IN_PAIRS _Pragma("GCC unroll 2")
#else
#define IN_PAIRS
#endif
#define FOR_EACH_ROW(pixels, rows, stride)                                                         \
    IN_PAIRS for (uint32_t row = 0; row < (rows); row++, (pixels) += (stride))

SPECIALISED void add_word_band(struct block *block, struct strip *strip, const uint8_t *pixels,
                               uint32_t rows, words mask)
{
    struct strip sums = *strip;
    struct column_pairs triangle = {0}; /* Together at most 2 * 65535 * 8 * 2016. */
    FOR_EACH_ROW (pixels, rows, block->stride)
        add_word_row(block, &sums, &triangle, words_at(pixels), mask);
    if (block->weighting != WEIGH_NONE) {
        *strip = sums;
        block->triangle = add_widened(block->triangle, pairs_total(triangle));
    }
}

/* Puts a band's own sums under those of the bands above it. */
SPECIALISED void extend_strip(struct strip *strip, words w, words wd, uint32_t rows)
{
    pairs_add(&strip->wd, strip->w, rows);
    pairs_add(&strip->wd, pairs_of(wd), 1);
    pairs_add(&strip->w, pairs_of(w), 1);
}

/* A band's own sums of 8-bit pixels are below 2^15, even in pairs. */
SPECIALISED void add_byte_band(struct block *block, struct strip strips[2], const uint8_t *pixels,
                               uint32_t rows, words mask)
{
    words sum = {0}, even_w = {0}, even_wd = {0}, odd_w = {0}, odd_wd = {0}, triangle = {0};
    FOR_EACH_ROW (pixels, rows, block->stride) {
        words values = words_at(pixels);
        block->min = bytes_min(block->min, values | ~mask);
        values &= mask;
        block->max = bytes_max(block->max, values);
        squares_add_bytes(&block->squares, values);
        sum = sum_add_bytes(sum, values);

        triangle += even_wd + odd_wd;
        even_wd += even_w;
        odd_wd += odd_w;
        even_w += weights_of(block, values & UINT8_MAX);
        odd_w += weights_of(block, values >> 8);
    }
    if (block->weighting != WEIGH_ALL)
        block->sum += small_pairs(sum);
    if (block->weighting == WEIGH_NONE)
        return;
    extend_strip(&strips[0], even_w, even_wd, rows);
    extend_strip(&strips[1], odd_w, odd_wd, rows);
    block->all_w += small_pairs(even_w + odd_w);
    block->all_wd += small_pairs(even_wd + odd_wd);
    block->all_triangle += small_pairs(triangle);
}

SPECIALISED void add_vectors(struct block *block, struct strip *strips, const uint8_t *pixels,
                             uint32_t rows, words mask)
{
    if (block->sample_bytes == 2)
        add_word_band(block, strips, pixels, rows, mask);
    else
        add_byte_band(block, strips, pixels, rows, mask);
}

SPECIALISED void add_band(struct block *block, struct strip *strips, const uint8_t *frame,
                          const uint8_t *pixels, size_t width, uint32_t rows, struct fetch *fetch)
{
    size_t sample_bytes = block->sample_bytes, step = sizeof(words) / sample_bytes;
    block->all_triangle += block->all_wd * rows + block->all_w * (rows * (rows - 1) / 2);
    block->all_wd += block->all_w * rows;
    for (; width >= step; width -= step, pixels += sizeof(words), strips += step / LANES) {
        fetch_for(fetch, frame, step * rows);
        add_vectors(block, strips, pixels, rows, ~(words){0});
    }
    if (width > 0) {
        fetch_for(fetch, frame, width * rows);
        add_vectors(block, strips, pixels, rows, first_bytes(width * sample_bytes));
    }
}

SPECIALISED void finish_weights(const struct block *block, const struct strip *strips,
                                size_t strip_count, const struct tile *tile,
                                struct tile_moments *moments)
{
    uint32_t gap = block->sample_bytes == 2 ? 1 : 2; /* Between the two columns of a lane. */
    longs w = {0}, odd = {0};
    quads wx = {0}, wxx = {0}, wd = {0}, wxd = {0};
    for (uint32_t i = 0; i < strip_count; i++) {
        /* With x the even column: x^2 even + (x + 1)^2 odd = x (x pair + 2 odd) + odd. The
         * bracket is at most 1022 * 64 * 65535, just below 2^32. */
        longs x = evens(columns_from(0)) * gap + (i / gap * gap * LANES + i % gap);
        longs pair = pairs_total(strips[i].w), pair_d = pairs_total(strips[i].wd),
              pair_x = pair * x;
        w += pair;
        odd += strips[i].w.odd;
        wx = add_widened(wx, pair_x);
        wxx = add_products(wxx, x, pair_x + 2 * gap * strips[i].w.odd);
        wd = add_widened(wd, pair_d);
        wxd = add_widened(add_products(wxd, x, pair_d), gap * strips[i].wd.odd);
    }

    uint64_t shifted = (uint64_t)gap * longs_total(odd);
    moments->w = longs_total(w);
    moments->wx = quads_total(wx) + shifted;
    moments->wxx = quads_total(wxx) + gap * shifted;
    fill_y_moments(moments, tile->span_count, quads_total(wd), quads_total(wxd),
                   quads_total(add_widened(block->triangle, block->all_triangle)));
    moments->area =
        block->weighting == WEIGH_ALL ? tile->pixel_count : longs_total(pairs(block->area));
}

SPECIALISED void finish_block(const struct block *block, const struct strip *strips,
                              size_t strip_count, const struct tile *tile,
                              struct tile_moments *moments)
{
    bool is_wide = block->sample_bytes == 2;
    words min = is_wide ? block->min : words_min(block->min & UINT8_MAX, block->min >> 8);
    words max = is_wide ? block->max : words_max(block->max & UINT8_MAX, block->max >> 8);
    *moments =
        (struct tile_moments){.min = (uint16_t)~words_largest(~min), .max = words_largest(max)};
    if (block->weighting != WEIGH_NONE)
        finish_weights(block, strips, strip_count, tile, moments);

    size_t lanes = strip_count * LANES * tile->span_count;
    moments->sum = block->weighting == WEIGH_ALL ? moments->w
                   : is_wide                     ? sum_of_words(block->sum, lanes)
                                                 : longs_total(block->sum);
    moments->squares = is_wide ? squares_of_words(&block->squares, moments->sum, lanes)
                               : squares_of_bytes(&block->squares);
}

SPECIALISED void sum_block(const struct cpu_frame *frame, const struct tile *tile,
                           const struct span *spans, void *sums, size_t sample_bytes,
                           enum weighting weighting)
{
    (void)spans;
    size_t width = tile->width,
           vector_count = round_up(width * sample_bytes, sizeof(words)) / sizeof(words);
    struct strip strips[TILE_COLUMNS / LANES];
    size_t strip_count = vector_count * 2 / sample_bytes, stride = frame->plane->stride;
    for (size_t i = 0; weighting != WEIGH_NONE && i < strip_count; i++)
        strips[i].w.both = strips[i].w.odd = strips[i].wd.both = strips[i].wd.odd = (longs){0};

    struct block block = {sample_bytes, stride, weighting, tile->threshold, .min = ~(words){0}};
    struct fetch fetch = *frame->fetch;
    const uint8_t *pixels = frame->pixels + tile->y * stride + tile->x * sample_bytes;
    uint32_t rows = tile->span_count;
    for (; rows >= BAND_ROWS; rows -= BAND_ROWS, pixels += BAND_ROWS * stride)
        add_band(&block, strips, frame->pixels, pixels, width, BAND_ROWS, &fetch);
    if (rows > 0)
        add_band(&block, strips, frame->pixels, pixels, width, rows, &fetch);
    frame->fetch->next = fetch.next;
    finish_block(&block, strips, strip_count, tile, sums);
}

DEFINE_WEIGHTED_KERNEL(vector_block_moments, sum_block)
