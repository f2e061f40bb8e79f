#include "roi/vector.h"
#include "measure/passes/area/sums.h"

SPECIALISED void sum_area(const struct cpu_frame *frame, const struct tile *tile,
                          const struct span *spans, void *sums, size_t sample_bytes)
{
    longs n = {0}, sx = {0}, sy = {0}, sxx = {0}, syy = {0}, sxy = {0};
    for (size_t i = 0; i < tile->span_count; i++) {
        struct run run = run_of(frame, tile, spans + i, sample_bytes);
        words row_n = {0}, row_x = {0}; /* At most 32 * 255. */
        for (size_t x = run.first; x < run.end; x += LANES) {
            words values = run_load(&run, frame->pixels, x, sample_bytes);
            words is_lit = (words)(values >= tile->threshold) & run_mask(&run, x);
            words xs = columns_from(x) & is_lit;
            row_n -= is_lit;
            row_x += xs;
            sxx += pairs(xs * xs);
        }
        uint32_t y = run.y;
        n += pairs(row_n);
        sx += pairs(row_x);
        sy += pairs(row_n) * y;
        syy += pairs(row_n) * (y * y);
        sxy += pairs(row_x) * y;
    }
    *(struct tile_area *)sums =
        (struct tile_area){longs_total(n),   longs_total(sx),  longs_total(sy),
                           longs_total(sxx), longs_total(syy), longs_total(sxy)};
}

DEFINE_KERNEL(vector_area, sum_area)
