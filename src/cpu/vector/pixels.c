#include "cpu/vector/lanes.h"

SPECIALISED void copy_pixels(const struct cpu_frame *frame, const struct tile *tile,
                             const struct span *spans, void *sums, size_t sample_bytes)
{
    uint16_t *out = memset(sums, 0, PADDED_PIXELS(tile->width * tile->span_count) * sizeof *out);
    for (size_t i = 0; i < tile->span_count; i++, out += tile->width) {
        struct run run = run_of(frame, tile, spans + i, sample_bytes);
        for (size_t x = run.first; x < run.end; x += LANES) {
            words values = run_load(&run, frame->pixels, x, sample_bytes) & run_mask(&run, x);
            if (x + LANES <= tile->width)
                memcpy(out + x, &values, sizeof values);
            else
                memcpy(out + x, &values, (tile->width - x) * sizeof *out);
        }
    }
}

DEFINE_KERNEL(vector_pixels, copy_pixels)
