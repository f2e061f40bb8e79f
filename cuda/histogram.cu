/* The histogram pass. A warp clears its tile's bins, and counts into them with atomics. */
#include "cuda/warp_walk.cuh"

template <typename Sample>
__global__ void __launch_bounds__(BLOCK_THREADS) count_bins(const kernel_job job)
{
    WarpWalk<Sample> walk(job);
    if (!walk.has_tile)
        return;

    uint32_t *counts = walk.template sums<uint32_t>(job);
    for (uint32_t at = walk.lane; at < HISTOGRAM_SUMS(walk.tile); at += WARP_THREADS)
        counts[at] = 0;
    __syncwarp();

    /* Neighbours mostly share a bin, so each run of them costs one atomic. */
    const uint32_t low = walk.tile.threshold, high = walk.tile.high, bins = walk.tile.last_bin + 1U;
    uint32_t run_bin = 0, run_length = 0;
    while (walk.next(job)) {
#pragma unroll
        for (int i = 0; i < Chunk<Sample>::PIXELS; i++) {
            const uint32_t value = walk.chunk.value(i);
            const uint32_t bin = value < low    ? 0
                                 : value > high ? bins + 1
                                                : 1 + (value - low) * bins / (high - low + 1);
            if (bin != run_bin && run_length > 0) {
                atomicAdd(counts + run_bin, run_length);
                run_length = 0;
            }
            run_bin = bin;
            run_length += walk.chunk.holds(i);
        }
    }
    if (run_length > 0)
        atomicAdd(counts + run_bin, run_length);
}

#ifndef __CUDACC_RTC__
const void *histogram_kernel(uint32_t sample_bytes)
{
    return sample_bytes == 2 ? (const void *)count_bins<uint16_t>
                             : (const void *)count_bins<uint8_t>;
}
#endif
