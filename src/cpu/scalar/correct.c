#include "cpu/scalar/pixel.h"

void scalar_correct(const struct cpu_frame *frame, const struct tile *tile,
                    const struct span *spans, void *sums)
{
    (void)sums;
    const struct correction_maps *maps = &frame->maps;
    FOR_EACH_PIXEL (tile, spans) {
        size_t at = (size_t)span->y * maps->pitch + x;
        int64_t above_dark = pixel_at(frame, x, span->y) - maps->dark[at];
        int64_t value = ((above_dark * maps->gain[at] + 32768) >> 16) + maps->pedestal;
        frame->corrected[at] = (uint16_t)MIN(MAX(value, 0), UINT16_MAX);
    }
}
