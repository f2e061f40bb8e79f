/* The ridge pass: the first moments of each column's lit pixels. */
#include "cuda/warp_walk.cuh"

template <typename Sample>
__global__ void __launch_bounds__(BLOCK_THREADS) sum_ridge(const kernel_job job)
{
    WarpWalk<Sample> walk(job);
    if (!walk.has_tile)
        return;

    /* `counts` has n in its upper half, and in its lower the sum of y, which is below 2^15. */
    uint32_t w[Chunk<Sample>::PIXELS] = {}, wy[Chunk<Sample>::PIXELS] = {};
    uint32_t counts[Chunk<Sample>::PIXELS] = {};
    while (walk.next(job)) {
#pragma unroll
        for (int i = 0; i < Chunk<Sample>::PIXELS; i++) {
            const uint32_t value = walk.chunk.value(i);
            if (walk.chunk.holds(i) && value >= walk.tile.threshold) {
                w[i] += value;
                wy[i] += value * walk.chunk.y;
                counts[i] += 0x10000 + walk.chunk.y;
            }
        }
    }

#pragma unroll
    for (int i = 0; i < Chunk<Sample>::PIXELS; i++) {
        const uint32_t both = sum_lanes(counts[i], walk.across);
        const ridge_column column = {sum_lanes(w[i], walk.across), sum_lanes(wy[i], walk.across),
                                     both >> 16, both & 0xffff};
        if (walk.lane < walk.across && (uint32_t)(walk.x + i) < walk.tile.width)
            walk.template sums<ridge_column>(job)[walk.x + i] = column;
    }
}

#ifndef __CUDACC_RTC__
const void *ridge_kernel(uint32_t sample_bytes)
{
    return sample_bytes == 2 ? (const void *)sum_ridge<uint16_t> : (const void *)sum_ridge<uint8_t>;
}
#endif
