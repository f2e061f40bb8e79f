#include "roi/vector.h"

SPECIALISED void sum_rows(const struct cpu_frame *frame, const struct tile *tile,
                          const struct span *spans, void *sums, size_t sample_bytes)
{
    uint32_t *rows = memset(sums, 0, PADDED_SUMS(tile->span_count) * sizeof *rows);
    for (size_t i = 0; i < tile->span_count; i++) {
        struct run run = run_of(frame, tile, spans + i, sample_bytes);
        longs sum = {0};
        for (size_t x = run.first; x < run.end; x += LANES)
            sum += pairs(run_load(&run, frame->pixels, x, sample_bytes) & run_mask(&run, x));
        rows[i] = longs_total(sum);
    }
}

DEFINE_KERNEL(vector_profile_y, sum_rows)
