#include "cpu/scalar/pixel.h"

void scalar_moments(const uint8_t *pixels, const struct plane *plane, const struct tile *tile,
                    const struct span *spans, void *sums)
{
    struct tile_moments moments = {.min = UINT16_MAX};

    for (const struct span *span = spans; span < spans + tile->span_count; span++) {
        for (size_t column = span->x; column < (size_t)span->x + span->length; column++) {
            uint16_t value = pixel_at(pixels, plane, column, span->y);
            moments.sum += value;
            moments.squares += (uint64_t)value * value;
            moments.min = MIN(moments.min, value);
            moments.max = MAX(moments.max, value);
            if (tile->weighting == WEIGH_NONE || value < tile->threshold)
                continue;

            uint64_t x = column - tile->x, y = (uint64_t)span->y - tile->y;
            moments.area++;
            moments.w += value;
            moments.wx += value * x;
            moments.wy += value * y;
            moments.wxx += value * x * x;
            moments.wyy += value * y * y;
            moments.wxy += value * x * y;
        }
    }
    *(struct tile_moments *)sums = moments;
}
