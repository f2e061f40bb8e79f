/* The focus pass: the sums of the Laplacian and of its square. */
#include "cuda/warp_walk.cuh"

template <typename Sample>
__global__ void __launch_bounds__(BLOCK_THREADS) sum_focus(const kernel_job job)
{
    WarpWalk<Sample> walk(job);
    if (!walk.has_tile)
        return;

    const int PIXELS = Chunk<Sample>::PIXELS;
    int32_t sum = 0; /* Within 2^18 * 2^9 of 0. */
    uint64_t squares = 0;
    while (walk.next(job)) {
        const Chunk<Sample> above = walk.load(job, walk.frame, walk.row - 1);
        const Chunk<Sample> below = walk.load(job, walk.frame, walk.row + 1);
        const Sample *row =
            reinterpret_cast<const Sample *>(walk.frame + (uint64_t)walk.row * job.stride);
        const uint32_t before = row[max(walk.column, 1U) - 1], after = row[walk.column + PIXELS];
#pragma unroll
        for (int i = 0; i < Chunk<Sample>::PIXELS; i++) {
            const uint32_t left = i == 0 ? before : walk.chunk.unmasked(max(i - 1, 0));
            const uint32_t right =
                i == PIXELS - 1 ? after : walk.chunk.unmasked(min(i + 1, PIXELS - 1));
            const uint32_t around = left + right + above.value(i) + below.value(i);
            const int32_t laplacian =
                walk.chunk.holds(i) ? (int32_t)(around - 4 * walk.chunk.value(i)) : 0;
            sum += laplacian;
            squares += (uint64_t)((int64_t)laplacian * laplacian);
        }
    }

    const tile_focus total = {(int64_t)sum_lanes((uint64_t)sum), sum_lanes(squares)};
    if (walk.lane == 0)
        *walk.template sums<tile_focus>(job) = total;
}

#ifndef __CUDACC_RTC__
const void *focus_kernel(uint32_t sample_bytes)
{
    return sample_bytes == 2 ? (const void *)sum_focus<uint16_t> : (const void *)sum_focus<uint8_t>;
}
#endif
