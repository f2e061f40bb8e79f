/* The peak pass: the first maximum in row order. */
#include "cuda/warp_walk.cuh"
#include "measure/peak/sums.h"

template <typename Sample>
__global__ void __launch_bounds__(BLOCK_THREADS) find_peak(const kernel_job job)
{
    WarpWalk<Sample> walk(job);
    if (!walk.has_tile)
        return;

    /* Masked pixels are 0 too, so black ones are passed over. If all are, the first is the peak. */
    const int LAST = Chunk<Sample>::PIXELS - 1;
    tile_peak peak = {};
    peak.key = PEAK_KEY(0, (uint32_t)(job.spans[walk.tile.first_span].x - walk.tile.x), 0);
    while (walk.next(job)) {
        uint32_t best = 0; /* The value, and below it the distance to the chunk's last pixel. */
#pragma unroll
        for (int i = 0; i <= LAST; i++)
            best = max(best, walk.chunk.value(i) * 0x10000 + (uint32_t)(LAST - i));
        const uint32_t x = (uint32_t)(walk.x + LAST) - (best & 0xffff);
        if (best > 0xffff)
            peak.key = max(peak.key, PEAK_KEY(best >> 16, x, walk.chunk.y));
    }
    for (int distance = 1; distance < WARP_THREADS; distance *= 2)
        peak.key = max(peak.key, __shfl_xor_sync(0xffffffffU, peak.key, distance));
    if (walk.lane == 0)
        *walk.template sums<tile_peak>(job) = peak;
}

EXPORT_KERNEL(cuda_peak, find_peak)
