#include "roi/vector.h"
#include "roi/threshold/sums.h"

SPECIALISED void sum_strips(const struct cpu_frame *frame, const struct tile *tile,
                            const struct span *spans, void *sums, size_t sample_bytes, bool is_cell,
                            bool is_rectangle, bool is_border)
{
    words max = {0};
    longs sum = {0};
    for (size_t left = 0; left < (is_cell ? 1 : tile->width); left += LANES) {
        struct strip_walk walk = strip_walk_of(frame, tile, left, sample_bytes, is_rectangle);
        for (size_t i = 0; i < tile->span_count; i++) {
            struct strip_row row = strip_row_of(&walk, tile, spans, i);
            max = words_max(max, row.values & row.mask);
            sum += pairs(row.values & row.mask);
        }
    }
    *(struct tile_levels *)sums = (struct tile_levels){
        words_largest(max), is_border ? longs_total(sum) : 0, is_border ? tile->pixel_count : 0};
}

SPECIALISED void sum_any(const struct cpu_frame *frame, const struct tile *tile,
                         const struct span *spans, void *sums, size_t sample_bytes)
{
    bool is_border = tile->options[OPTION_IS_BORDER];
    if (!is_border && tile_is_rectangle(tile, spans))
        sum_strips(frame, tile, spans, sums, sample_bytes, false, true, false);
    else
        sum_strips(frame, tile, spans, sums, sample_bytes, false, false, is_border);
}

__attribute__((noinline)) cpu_kernel vector_any_levels;
DEFINE_KERNEL(vector_any_levels, sum_any)

/* A cell of one strip is mostly overhead, so it is spared the loop and the others' registers. */
SPECIALISED void sum_levels(const struct cpu_frame *frame, const struct tile *tile,
                            const struct span *spans, void *sums, size_t sample_bytes)
{
    fetch_for(frame->fetch, frame->pixels, tile->pixel_count);
    if (tile->width <= LANES && !tile->options[OPTION_IS_BORDER] && tile_is_rectangle(tile, spans))
        sum_strips(frame, tile, spans, sums, sample_bytes, true, true, false);
    else
        vector_any_levels(frame, tile, spans, sums);
}

DEFINE_KERNEL(vector_levels, sum_levels)
