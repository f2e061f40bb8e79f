#include "cpu/scalar/pixel.h"

void scalar_moments(const struct cpu_frame *frame, const struct tile *tile,
                    const struct span *spans, void *sums)
{
    struct tile_moments moments = {.min = UINT16_MAX};
    FOR_EACH_PIXEL (tile, spans) {
        uint16_t value = pixel_at(frame, x, span->y);
        moments.sum += value;
        moments.squares += (uint64_t)value * value;
        moments.min = MIN(moments.min, value);
        moments.max = MAX(moments.max, value);
        if (tile->weighting == WEIGH_NONE || value < tile->threshold)
            continue;

        uint64_t dx = x - tile->x, dy = (uint64_t)span->y - tile->y;
        moments.area++;
        moments.w += value;
        moments.wx += value * dx;
        moments.wy += value * dy;
        moments.wxx += value * dx * dx;
        moments.wyy += value * dy * dy;
        moments.wxy += value * dx * dy;
    }
    *(struct tile_moments *)sums = moments;
}
