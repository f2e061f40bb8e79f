/* The moments pass for a small tile that is no rectangle, such as a label. Its few columns stay in
 * registers, so a row costs little more than its one load. */
#include "measure/passes/moments/kernels.h"
#include "roi/vector.h"

_Static_assert(SMALL_TILE_COLUMNS <= 16 && SMALL_TILE_ROWS <= 32, "see the bounds in this file");

struct strip {
    words min, max, area;
    longs sum, w[2], wy[2]; /* The even columns and the odd ones. */
    longs wyy;              /* At most 2 * 65535 * 10416. */
    quads squares;
};

SPECIALISED void add_row(struct strip *strip, words values, words mask, uint32_t y,
                         uint16_t threshold, bool is_weighted)
{
    strip->min = words_min(strip->min, values | ~mask);
    values &= mask;
    strip->max = words_max(strip->max, values);
    strip->sum += pairs(values);
    strip->squares = add_squares(add_squares(strip->squares, (signed_longs)evens(values)),
                                 (signed_longs)odds(values));
    if (!is_weighted)
        return;

    words is_lit = (words)(values >= threshold) & mask;
    longs even = evens(values & is_lit), odd = odds(values & is_lit);
    strip->area -= is_lit;
    strip->w[0] += even;
    strip->w[1] += odd;
    strip->wy[0] += even * y;
    strip->wy[1] += odd * y;
    strip->wyy += (even * y + odd * y) * y;
}

/* The largest total is that of wxy: 65535 * 120 * 496, just below 2^32. */
SPECIALISED void add_weights(const struct strip *strip, size_t left, struct tile_moments *moments)
{
    longs even = evens(columns_from(left)), odd = even + 1;
    moments->area += longs_total(pairs(strip->area));
    moments->w += longs_total(strip->w[0] + strip->w[1]);
    moments->wx += longs_total(strip->w[0] * even + strip->w[1] * odd);
    moments->wxx += longs_total(strip->w[0] * even * even + strip->w[1] * odd * odd);
    moments->wy += longs_total(strip->wy[0] + strip->wy[1]);
    moments->wxy += longs_total(strip->wy[0] * even + strip->wy[1] * odd);
    moments->wyy +=
        longs_total(strip->wyy & UINT16_MAX) + ((uint64_t)longs_total(strip->wyy >> 16) << 16);
}

SPECIALISED void sum_strips(const struct cpu_frame *frame, const struct tile *tile,
                            const struct span *spans, void *sums, size_t sample_bytes,
                            bool is_weighted)
{
    struct tile_moments moments = {.min = UINT16_MAX};
    size_t stride = frame->plane->stride;
    for (size_t left = 0; left < tile->width; left += LANES) {
        const uint8_t *pixels = frame->pixels + (tile->x + left) * sample_bytes;
        words columns = columns_from(tile->x + left);
        struct strip strip = {.min = ~(words){0}};
        for (const struct span *span = spans; span < spans + tile->span_count; span++) {
            const uint8_t *row = pixels + span->y * stride;
            add_row(&strip, sample_bytes == 2 ? words_at(row) : widen_bytes(row),
                    (words)(columns - span->x < span->length), (uint32_t)span->y - tile->y,
                    tile->threshold, is_weighted);
        }

        uint16_t min = (uint16_t)~words_largest(~strip.min), max = words_largest(strip.max);
        moments.min = MIN(moments.min, min);
        moments.max = MAX(moments.max, max);
        moments.sum += longs_total(strip.sum);
        for (size_t lane = 0; lane < LANES / 4; lane++)
            moments.squares += (uint64_t)strip.squares[lane];
        if (is_weighted)
            add_weights(&strip, left, &moments);
    }
    *(struct tile_moments *)sums = moments;
}

SPECIALISED void sum_small(const struct cpu_frame *frame, const struct tile *tile,
                           const struct span *spans, void *sums, size_t sample_bytes)
{
    fetch_for(frame->fetch, frame->pixels, tile->pixel_count);
    if (tile->options[OPTION_WEIGHTING] == WEIGH_NONE)
        sum_strips(frame, tile, spans, sums, sample_bytes, false);
    else
        sum_strips(frame, tile, spans, sums, sample_bytes, true);
}

DEFINE_KERNEL(vector_small_moments, sum_small)
