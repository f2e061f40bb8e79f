#include "cpu/scalar/pixel.h"

void scalar_focus(const struct cpu_frame *frame, const struct tile *tile, const struct span *spans,
                  void *sums)
{
    struct tile_focus focus = {0};
    FOR_EACH_PIXEL (tile, spans) {
        size_t y = span->y;
        int64_t laplacian = pixel_at(frame, x - 1, y) + pixel_at(frame, x + 1, y) +
                            pixel_at(frame, x, y - 1) + pixel_at(frame, x, y + 1) -
                            4 * pixel_at(frame, x, y);
        focus.sum += laplacian;
        focus.squares += (uint64_t)(laplacian * laplacian);
    }
    *(struct tile_focus *)sums = focus;
}
