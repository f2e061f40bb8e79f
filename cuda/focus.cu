/* The focus pass: the sums of the Laplacian and of its square. */
#include "cuda/warp_walk.cuh"
#include "measure/focus/sums.h"

namespace
{

/* A TX2 has no wide multiplication, so a Laplacian of 16-bit pixels is squared as two digits of
 * 9 bits. A lane sees at most 2^8 of those, or 2^9 of 8-bit pixels, which are within 2^10 of 0. */
template <typename Sample>
struct LaneSquares {
    int32_t highs = 0, mixed = 0, lows = 0;

    __device__ __forceinline__ void add(int32_t laplacian)
    {
        const int16_t high = (int16_t)(sizeof(Sample) == 1 ? 0 : laplacian >> 9);
        const int16_t low = (int16_t)(sizeof(Sample) == 1 ? laplacian : laplacian & 511);
        highs += high * high;
        mixed += high * low;
        lows += low * low;
    }

    __device__ __forceinline__ uint64_t total() const
    {
        return (uint64_t)(((int64_t)highs * 512 + (int64_t)mixed * 2) * 512 + lows);
    }
};

} // namespace

template <typename Sample>
__global__ void __launch_bounds__(BLOCK_THREADS) sum_focus(const kernel_job job)
{
    WarpWalk<Sample> walk(job);
    if (!walk.has_tile)
        return;

    const int PIXELS = Chunk<Sample>::PIXELS;
    int32_t sum = 0; /* Within 2^18 * 2^9 of 0. */
    LaneSquares<Sample> squares;
    while (walk.next(job)) {
        const Chunk<Sample> above = walk.load(job, walk.frame, walk.row - 1);
        const Chunk<Sample> below = walk.load(job, walk.frame, walk.row + 1);
        const Sample *row =
            reinterpret_cast<const Sample *>(walk.frame + rows_in_bytes(walk.row, job.stride));
        const uint32_t before = row[walk.column > 0 ? -1 : 0], after = row[PIXELS];
#pragma unroll
        for (int i = 0; i < Chunk<Sample>::PIXELS; i++) {
            const uint32_t left = i == 0 ? before : walk.chunk.unmasked(max(i - 1, 0));
            const uint32_t right =
                i == PIXELS - 1 ? after : walk.chunk.unmasked(min(i + 1, PIXELS - 1));
            const uint32_t around = left + right + above.unmasked(i) + below.unmasked(i);
            const int32_t laplacian =
                walk.chunk.holds(i) ? (int32_t)(around - 4 * walk.chunk.unmasked(i)) : 0;
            sum += laplacian;
            squares.add(laplacian);
        }
    }

    const tile_focus total = {(int64_t)sum_lanes((uint64_t)sum), sum_lanes(squares.total())};
    if (walk.lane == 0)
        *walk.template sums<tile_focus>(job) = total;
}

EXPORT_KERNEL(cuda_focus, sum_focus)
