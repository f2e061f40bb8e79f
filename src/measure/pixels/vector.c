#include "roi/vector.h"
#include "measure/pixels/sums.h"

SPECIALISED void copy_pixels(const struct cpu_frame *frame, const struct tile *tile,
                             const struct span *spans, void *sums, size_t sample_bytes)
{
    uint16_t *out = sums;
    for (size_t i = 0; i < tile->span_count; i++) {
        struct run run = run_of(frame, tile, spans + i, sample_bytes);
        size_t x = run.begin;
        for (; x + LANES <= run.end; x += LANES, out += LANES) {
            words values = run_load(&run, frame->pixels, x, sample_bytes);
            memcpy(out, &values, sizeof values);
        }
        words rest = run_load(&run, frame->pixels, x, sample_bytes);
        memcpy(out, &rest, (run.end - x) * sizeof *out);
        out += run.end - x;
    }
    memset(out, 0, (PADDED_PIXELS(tile->pixel_count) - tile->pixel_count) * sizeof *out);
}

DEFINE_KERNEL(vector_pixels, copy_pixels)
