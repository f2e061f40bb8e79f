/* The area pass: the moments of the lit pixels, each weighing 1. */
#include "cuda/warp_walk.cuh"
#include "measure/passes/area/sums.h"

template <typename Sample>
__global__ void __launch_bounds__(BLOCK_THREADS) sum_area(const kernel_job job)
{
    WarpWalk<Sample> walk(job);
    if (!walk.has_tile)
        return;

    /* Masked pixels are 0, so with a threshold of 0 the others are made 1 or more instead. */
    const uint32_t least = threshold_of(job, walk.tile);
    const uint32_t fill = least == 0 ? 0xffffffffU : 0, threshold = max(least, 1U);
    tile_area area = {}; /* With x counted from the lane's first pixel. */
    while (walk.next(job)) {
#pragma unroll
        for (int i = 0; i < Chunk<Sample>::WORDS; i++)
            walk.chunk.words[i] |= fill;

        /* The sums of 1, x and x * x, from bits 0, 8 and 16. They are at most 16, 120 and 1240. */
        uint32_t packed = 0;
#pragma unroll
        for (int i = 0; i < Chunk<Sample>::PIXELS; i++)
            packed += walk.chunk.value(i) >= threshold ? (uint32_t)(1 | i << 8 | i * i << 16) : 0;
        const uint32_t n = packed & 0xff, sum_x = packed >> 8 & 0xff, y = walk.chunk.y;
        area.n += n;
        area.x += sum_x;
        area.xx += packed >> 16;
        area.y += short_product(n, y);
        area.yy += short_product(n, short_product(y, y));
        area.xy += short_product(sum_x, y);
    }
    const uint32_t dx = (uint32_t)walk.x; /* A negative one comes right modulo 2^32. */
    area.xx += dx * (2 * area.x + dx * area.n);
    area.xy += dx * area.y;
    area.x += dx * area.n;

    const tile_area total = {sum_lanes(area.n),
                             sum_lanes(area.x),
                             sum_lanes(area.y),
                             sum_lanes(area.xx),
                             sum_lanes(area.yy),
                             sum_lanes(area.xy),
                             {}};
    if (walk.lane == 0)
        *walk.template sums<tile_area>(job) = total;
}

EXPORT_KERNEL(cuda_area, sum_area)
