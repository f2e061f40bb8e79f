#include "cpu/scalar/pixel.h"

void scalar_peak(const struct cpu_frame *frame, const struct tile *tile, const struct span *spans,
                 void *sums)
{
    uint32_t best = 0;
    FOR_EACH_PIXEL (tile, spans) {
        uint32_t key =
            PEAK_KEY(pixel_at(frame, x, span->y), x - tile->x, (uint32_t)span->y - tile->y);
        best = MAX(best, key);
    }
    *(struct tile_peak *)sums = (struct tile_peak){best};
}
