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

EXPORT_KERNEL(cuda_profile_y, sum_rows)
