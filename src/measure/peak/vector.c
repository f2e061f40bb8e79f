#include "roi/vector.h"
#include "measure/peak/sums.h"

SPECIALISED void find_peak(const struct cpu_frame *frame, const struct tile *tile,
                           const struct span *spans, void *sums, size_t sample_bytes)
{
    int best = -1;
    struct run best_run = {0};
    for (size_t i = 0; i < tile->span_count; i++) {
        struct run run = run_of(frame, tile, spans + i, sample_bytes);
        words largest = {0};
        for (size_t x = run.first; x < run.end; x += LANES)
            largest = words_max(largest,
                                run_load(&run, frame->pixels, x, sample_bytes) & run_mask(&run, x));
        if (words_largest(largest) > best) {
            best = words_largest(largest);
            best_run = run;
        }
    }

    /* The first of that row's maxima has the largest complement of its column. */
    words first = {0};
    for (size_t x = best_run.first; x < best_run.end; x += LANES) {
        words is_best =
            (words)(run_load(&best_run, frame->pixels, x, sample_bytes) == (uint16_t)best);
        first = words_max(first, ~columns_from(x) & is_best & run_mask(&best_run, x));
    }
    uint32_t x = UINT16_MAX - (uint32_t)words_largest(first);
    *(struct tile_peak *)sums = (struct tile_peak){PEAK_KEY(best, x, (uint32_t)best_run.y)};
}

DEFINE_KERNEL(vector_peak, find_peak)
