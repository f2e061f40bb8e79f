#include "roi/vector.h"
#include "measure/slopes/sums.h"

/* A strip has at most 16x32 pixels, so with x counted from its own edge its sums fit in 32 bits. */
SPECIALISED void add_strip(const struct strip_walk *walk, const struct tile *tile,
                           const struct span *spans, uint32_t left, bool has_background,
                           struct tile_spot *spot)
{
    /* In a rectangle, the running sum `wd` weighs a row by its distance from the end. */
    longs w = {0}, odd = {0}, wd = {0}, wy = {0};
    words n = {0}, y = {0};
    for (size_t i = 0; i < tile->span_count; i++) {
        struct strip_row row = strip_row_of(walk, tile, spans, i);
        words is_lit = (words)(row.values >= tile->threshold) & row.mask;
        words weights = row.values & is_lit;
        w += pairs(weights);
        odd += odds(weights);
        wd += w;
        wy += pairs(weights) * row.y;
        n -= is_lit;
        y += is_lit & row.y;
    }

    words columns = columns_from(0);
    four_longs totals =
        longs_totals(w, w * evens(columns) + odd, walk->is_rectangle ? wd : wy, (longs){0});
    spot->w += totals[0];
    spot->wx += totals[1] + (uint64_t)totals[0] * left;
    spot->wy += walk->is_rectangle ? totals[0] * tile->span_count - totals[2] : totals[2];
    if (has_background) {
        totals = longs_totals(pairs(n), pairs(n * columns), pairs(y), (longs){0});
        spot->n += totals[0];
        spot->x += totals[1] + totals[0] * left;
        spot->y += totals[2];
    }
}

SPECIALISED void sum_strips(const struct cpu_frame *frame, const struct tile *tile,
                            const struct span *spans, void *sums, size_t sample_bytes,
                            bool is_rectangle, bool has_background)
{
    struct tile_spot spot = {0};
    for (uint32_t left = 0; left < tile->width; left += LANES) {
        struct strip_walk walk = strip_walk_of(frame, tile, left, sample_bytes, is_rectangle);
        add_strip(&walk, tile, spans, left, has_background, &spot);
    }
    *(struct tile_spot *)sums = spot;
}

SPECIALISED void sum_any(const struct cpu_frame *frame, const struct tile *tile,
                         const struct span *spans, void *sums, size_t sample_bytes)
{
    bool has_background = tile->options[OPTION_HAS_BACKGROUND];
    if (!tile_is_rectangle(tile, spans))
        sum_strips(frame, tile, spans, sums, sample_bytes, false, has_background);
    else if (has_background)
        sum_strips(frame, tile, spans, sums, sample_bytes, true, true);
    else
        sum_strips(frame, tile, spans, sums, sample_bytes, true, false);
}

__attribute__((noinline)) cpu_kernel vector_any_spot;
DEFINE_KERNEL(vector_any_spot, sum_any)

/* A cell of one strip is mostly overhead, so it is spared the loop and the others' registers. */
SPECIALISED void sum_spot(const struct cpu_frame *frame, const struct tile *tile,
                          const struct span *spans, void *sums, size_t sample_bytes)
{
    fetch_for(frame->fetch, frame->pixels, tile->pixel_count);
    if (tile->width > LANES || tile->options[OPTION_HAS_BACKGROUND] ||
        !tile_is_rectangle(tile, spans)) {
        vector_any_spot(frame, tile, spans, sums);
        return;
    }
    struct tile_spot spot = {0};
    struct strip_walk walk = strip_walk_of(frame, tile, 0, sample_bytes, true);
    add_strip(&walk, tile, spans, 0, false, &spot);
    *(struct tile_spot *)sums = spot;
}

DEFINE_KERNEL(vector_spot, sum_spot)
