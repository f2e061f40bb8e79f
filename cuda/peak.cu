/* The peak pass: the first maximum in row order. */
#include "cuda/warp_walk.cuh"

template <typename Sample>
__global__ void __launch_bounds__(BLOCK_THREADS) find_peak(const kernel_job job)
{
    WarpWalk<Sample> walk(job);
    if (!walk.has_tile)
        return;

    tile_peak peak = {};
    while (walk.next(job)) {
#pragma unroll
        for (int i = 0; i < Chunk<Sample>::PIXELS; i++) {
            if (walk.chunk.holds(i))
                peak.key = max(peak.key,
                               PEAK_KEY(walk.chunk.value(i), (uint32_t)(walk.x + i), walk.chunk.y));
        }
    }
    for (int distance = 1; distance < WARP_THREADS; distance *= 2)
        peak.key = max(peak.key, __shfl_xor_sync(0xffffffffU, peak.key, distance));
    if (walk.lane == 0)
        *walk.template sums<tile_peak>(job) = peak;
}

#ifndef __CUDACC_RTC__
const void *peak_kernel(uint32_t sample_bytes)
{
    return sample_bytes == 2 ? (const void *)find_peak<uint16_t> : (const void *)find_peak<uint8_t>;
}
#endif
