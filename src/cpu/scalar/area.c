#include "cpu/scalar/pixel.h"

void scalar_area(const struct cpu_frame *frame, const struct tile *tile, const struct span *spans,
                 void *sums)
{
    struct tile_area area = {0};
    FOR_EACH_PIXEL (tile, spans) {
        if (pixel_at(frame, x, span->y) < tile->threshold)
            continue;
        uint32_t dx = x - tile->x, dy = (uint32_t)span->y - tile->y;
        area.n++;
        area.x += dx;
        area.y += dy;
        area.xx += dx * dx;
        area.yy += dy * dy;
        area.xy += dx * dy;
    }
    *(struct tile_area *)sums = area;
}
