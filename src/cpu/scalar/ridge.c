#include "cpu/scalar/pixel.h"

void scalar_ridge(const struct cpu_frame *frame, const struct tile *tile, const struct span *spans,
                  void *sums)
{
    struct ridge_column *columns = memset(sums, 0, tile->width * sizeof *columns);
    FOR_EACH_PIXEL (tile, spans) {
        uint32_t value = pixel_at(frame, x, span->y), dy = (uint32_t)span->y - tile->y;
        if (value < tile->threshold)
            continue;
        struct ridge_column *column = &columns[x - tile->x];
        column->w += value;
        column->wy += value * dy;
        column->n++;
        column->y += dy;
    }
}
