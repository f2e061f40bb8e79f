#include "cpu/scalar/pixel.h"

void scalar_histogram(const struct cpu_frame *frame, const struct tile *tile,
                      const struct span *spans, void *sums)
{
    uint32_t *counts = memset(sums, 0, HISTOGRAM_SUMS(*tile) * sizeof *counts);
    uint32_t low = tile->threshold, high = tile->high, bins = tile->last_bin + 1U;
    /* Dividing by multiplying is exact here: its error is below 2^-16, the smallest remainder. */
    uint64_t factor = (((uint64_t)bins << 32) + high - low) / (high - low + 1);
    FOR_EACH_PIXEL (tile, spans) {
        uint32_t value = pixel_at(frame, x, span->y);
        counts[value < low ? 0 : value > high ? bins + 1 : 1 + ((value - low) * factor >> 32)]++;
    }
}
