/* The area pass: the moments of the lit pixels, each weighing 1. */
#include "measure/passes/passes.h"

static void scalar_kernel(const struct cpu_frame *frame, const struct tile *tile,
                          const struct span *spans, void *sums)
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

cpu_kernel vector_area;
DECLARE_CUDA_KERNEL(cuda_area);

#define AREA                                                                                       \
    .tile_size = SHORT_TILES, .sums_bytes = sizeof(struct tile_area), .scalar = scalar_kernel,     \
    .vector = VECTOR_KERNEL(vector_area), .cuda = cuda_area

const struct pass area_pass = {"area", AREA};
const struct pass saturation_pass = {"saturation", AREA, .reads_raw = true};
