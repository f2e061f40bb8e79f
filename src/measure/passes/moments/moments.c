/* The moments pass: the sums for statistics and, if asked, for a centroid. */
#include "measure/passes/moments/kernels.h"
#include "measure/passes/passes.h"

static void scalar_kernel(const struct cpu_frame *frame, const struct tile *tile,
                          const struct span *spans, void *sums)
{
    struct tile_moments moments = {.min = UINT16_MAX};
    FOR_EACH_PIXEL (tile, spans) {
        uint16_t value = pixel_at(frame, x, span->y);
        moments.sum += value;
        moments.squares += (uint64_t)value * value;
        moments.min = MIN(moments.min, value);
        moments.max = MAX(moments.max, value);
        if (tile->options[OPTION_WEIGHTING] == WEIGH_NONE || value < tile->threshold)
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

DECLARE_CUDA_KERNEL(cuda_moments);

#define MOMENTS                                                                                    \
    .tile_size = {TILE_COLUMNS, MOMENTS_TILE_SPANS, MOMENTS_TILE_SPANS},                           \
    .sums_bytes = sizeof(struct tile_moments), .scalar = scalar_kernel,                            \
    .vector = VECTOR_KERNEL(vector_moments), .cuda = cuda_moments, .takes_blocks = true

const struct pass moments_pass = {"moments", MOMENTS, .fetches_from_list = true};
const struct pass border_pass = {"border", MOMENTS, .reads_border = true};
