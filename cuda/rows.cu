/* The rows pass: the sum of each span. */
#include "cuda/warp_walk.cuh"

template <typename Sample>
__global__ void __launch_bounds__(BLOCK_THREADS) sum_rows(const kernel_job job)
{
    WarpWalk<Sample> walk(job);
    if (!walk.has_tile)
        return;

    uint32_t *rows = walk.template sums<uint32_t>(job);
    while (walk.next(job)) {
        uint32_t sum = 0;
#pragma unroll
        for (int i = 0; i < Chunk<Sample>::PIXELS; i++)
            sum += walk.chunk.value(i);
        sum = sum_lanes(sum, 1, walk.across);
        if (walk.lane % walk.across == 0 && walk.index < walk.tile.span_count)
            rows[walk.index] = sum;
    }
    if (walk.tile.span_count + walk.lane < PADDED_SUMS(walk.tile.span_count))
        rows[walk.tile.span_count + walk.lane] = 0;
}

#ifndef __CUDACC_RTC__
const void *rows_kernel(uint32_t sample_bytes)
{
    return sample_bytes == 2 ? (const void *)sum_rows<uint16_t> : (const void *)sum_rows<uint8_t>;
}
#endif
