#include "roi/vector.h"
#include "measure/ridge/sums.h"

/* For the columns of one vector: `w` and `wy` of the even ones and of the odd ones. */
struct column_lanes {
    longs w[2], wy[2];
    words n, y; /* At most 256 * 255 / 2. */
};

SPECIALISED void sum_ridge(const struct cpu_frame *frame, const struct tile *tile,
                           const struct span *spans, void *sums, size_t sample_bytes)
{
    struct column_lanes vectors[NARROW_TILE_COLUMNS / LANES];
    memset(vectors, 0, round_up(tile->width, LANES) / LANES * sizeof vectors[0]);

    for (size_t i = 0; i < tile->span_count; i++) {
        struct run run = run_of(frame, tile, spans + i, sample_bytes);
        for (size_t x = run.first; x < run.end; x += LANES) {
            words values = run_load(&run, frame->pixels, x, sample_bytes);
            words is_lit = (words)(values >= tile->threshold) & run_mask(&run, x);
            struct column_lanes *lanes = &vectors[x / LANES];
            lanes->w[0] += evens(values & is_lit);
            lanes->w[1] += odds(values & is_lit);
            lanes->wy[0] += evens(values & is_lit) * (uint32_t)run.y;
            lanes->wy[1] += odds(values & is_lit) * (uint32_t)run.y;
            lanes->n -= is_lit;
            lanes->y += is_lit & run.y;
        }
    }

    struct ridge_column *columns = sums;
    for (size_t x = 0; x < tile->width; x++) {
        const struct column_lanes *lanes = &vectors[x / LANES];
        size_t lane = x % LANES;
        columns[x] = (struct ridge_column){lanes->w[x % 2][lane / 2], lanes->wy[x % 2][lane / 2],
                                           lanes->n[lane], lanes->y[lane]};
    }
}

DEFINE_KERNEL(vector_ridge, sum_ridge)
