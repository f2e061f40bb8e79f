#include "cpu/scalar/pixel.h"

void scalar_pixels(const struct cpu_frame *frame, const struct tile *tile, const struct span *spans,
                   void *sums)
{
    uint16_t *pixels = memset(sums, 0, PADDED_PIXELS(tile->pixel_count) * sizeof *pixels);
    FOR_EACH_PIXEL (tile, spans)
        *pixels++ = pixel_at(frame, x, span->y);
}
