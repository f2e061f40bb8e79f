/* The area pass: the moments of the lit pixels, each weighing 1. */
#include "cuda/warp_walk.cuh"

template <typename Sample>
__global__ void __launch_bounds__(BLOCK_THREADS) sum_area(const kernel_job job)
{
    WarpWalk<Sample> walk(job);
    if (!walk.has_tile)
        return;

    tile_area area = {};
    while (walk.next(job)) {
        uint32_t n = 0, sum_x = 0;
#pragma unroll
        for (int i = 0; i < Chunk<Sample>::PIXELS; i++) {
            if (walk.chunk.holds(i) && walk.chunk.value(i) >= walk.tile.threshold) {
                const uint32_t x = (uint32_t)(walk.x + i);
                n++;
                sum_x += x;
                area.xx += x * x;
            }
        }
        area.n += n;
        area.x += sum_x;
        area.y += n * walk.chunk.y;
        area.yy += n * walk.chunk.y * walk.chunk.y;
        area.xy += sum_x * walk.chunk.y;
    }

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

#ifndef __CUDACC_RTC__
const void *area_kernel(uint32_t sample_bytes)
{
    return sample_bytes == 2 ? (const void *)sum_area<uint16_t> : (const void *)sum_area<uint8_t>;
}
#endif
