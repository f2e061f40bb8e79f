#include "roi/vector.h"
#include "measure/motion/sums.h"

SPECIALISED void sum_motion(const struct cpu_frame *frame, const struct tile *tile,
                            const struct span *spans, void *sums, size_t sample_bytes)
{
    words changed = {0}; /* At most 32 * 32. */
    longs sum = {0};
    for (size_t i = 0; i < tile->span_count; i++) {
        struct run run = run_of(frame, tile, spans + i, sample_bytes);
        struct run earlier = run;
        earlier.offset =
            (size_t)spans[i].y * frame->previous_plane->stride + tile->x * sample_bytes;
        for (size_t x = run.first; x < run.end; x += LANES) {
            words now = run_load(&run, frame->pixels, x, sample_bytes);
            words before = run_load(&earlier, frame->previous, x, sample_bytes);
            words change = (words_max(now, before) - words_min(now, before)) & run_mask(&run, x);
            changed -= (words)(change > tile->threshold);
            sum += pairs(change);
        }
    }
    *(struct tile_motion *)sums =
        (struct tile_motion){longs_total(pairs(changed)), longs_total(sum)};
}

DEFINE_KERNEL(vector_motion, sum_motion)
