/* The motion pass: the changes since the previous frame. */
#include "cuda/warp_walk.cuh"
#include "measure/motion/sums.h"

template <typename Sample>
__global__ void __launch_bounds__(BLOCK_THREADS) sum_motion(const kernel_job job)
{
    WarpWalk<Sample> walk(job);
    if (!walk.has_tile)
        return;

    const uint32_t threshold = walk.tile.threshold;
    uint32_t changed = 0, sum = 0;
    while (walk.next(job)) {
        const Chunk<Sample> before = walk.load(job, walk.previous, walk.row);
#pragma unroll
        for (int i = 0; i < Chunk<Sample>::PIXELS; i++) {
            const uint32_t change = __usad(walk.chunk.value(i), before.value(i), 0);
            changed += change > threshold ? 1 : 0;
            sum += change;
        }
    }

    const tile_motion total = {sum_lanes(changed), sum_lanes(sum), {}};
    if (walk.lane == 0)
        *walk.template sums<tile_motion>(job) = total;
}

EXPORT_KERNEL(cuda_motion, sum_motion)
