/* The pixels pass: the values themselves. */
#include "cuda/warp_walk.cuh"
#include "measure/pixels/sums.h"

template <typename Sample>
__global__ void __launch_bounds__(BLOCK_THREADS) copy_pixels(const kernel_job job)
{
    WarpWalk<Sample> walk(job);
    if (!walk.has_tile)
        return;

    uint16_t *pixels = walk.template sums<uint16_t>(job);
    const uint32_t count = walk.tile.pixel_count;
    while (walk.next(job)) {
#pragma unroll
        for (int i = 0; i < Chunk<Sample>::PIXELS; i++) {
            if (walk.chunk.holds(i))
                pixels[walk.place + i] = (uint16_t)walk.chunk.value(i);
        }
    }
    if (count + walk.lane < PADDED_PIXELS(count))
        pixels[count + walk.lane] = 0;
}

EXPORT_KERNEL(cuda_pixels, copy_pixels)
