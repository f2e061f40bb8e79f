/* The spot pass: the first moments of the lit pixels. */
#include "cuda/warp_walk.cuh"
#include "measure/slopes/sums.h"

/* Without the bound of 1 block, ptxas spills on sm_87 to fit more of them. */
template <typename Sample>
__global__ void __launch_bounds__(BLOCK_THREADS, 1) sum_spot(const kernel_job job)
{
    WarpWalk<Sample> walk(job);
    if (!walk.has_tile)
        return;

    /* With x counted from the lane's first pixel. A lane has at most 32 rows, so all fit. */
    const uint32_t threshold = threshold_of(job, walk.tile);
    uint32_t w = 0, wx = 0, wy = 0, n = 0, x = 0, y = 0;
    while (walk.next(job)) {
        uint32_t row_w = 0, ones = 0; /* The latter has the sum of 1, and from bit 8 that of x. */
#pragma unroll
        for (int i = Chunk<Sample>::PIXELS - 1; i >= 0; i--) {
            wx += row_w;
            if (walk.chunk.holds(i) && walk.chunk.unmasked(i) >= threshold) {
                row_w += walk.chunk.unmasked(i);
                ones += (uint32_t)(1 | i << 8);
            }
        }
        w += row_w;
        wy += row_w * (uint16_t)walk.chunk.y;
        n += ones & 0xff;
        x += ones >> 8;
        y += short_product(ones & 0xff, walk.chunk.y);
    }

    /* A negative dx comes right modulo 2^32, and a lane's `wx` is then below 2^24 * 256. */
    const uint32_t dx = (uint32_t)walk.x;
    wx += dx * w;
    tile_spot spot = {};
    spot.wx = sum_lanes((uint64_t)wx);
    spot.wy = sum_lanes((uint64_t)wy);
    spot.w = sum_lanes(w);
    if (walk.tile.options[OPTION_HAS_BACKGROUND]) {
        spot.n = sum_lanes(n);
        spot.x = sum_lanes(x + dx * n);
        spot.y = sum_lanes(y);
    }
    if (walk.lane == 0)
        *walk.template sums<tile_spot>(job) = spot;
}

EXPORT_KERNEL(cuda_spot, sum_spot)
