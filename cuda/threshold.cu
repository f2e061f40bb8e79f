/* The two passes of a threshold in percent; src/roi/threshold/threshold.h says how they work. */
#include "cuda/warp_walk.cuh"
#include "roi/threshold/sums.h"

namespace
{

__device__ __forceinline__ uint32_t max_of_lanes(uint32_t value)
{
    for (int distance = 1; distance < WARP_THREADS; distance *= 2)
        value = max(value, __shfl_xor_sync(0xffffffffU, value, distance));
    return value;
}

/* These two go bit by bit, since a TX2 has no instruction for either. They run once for an ROI. */
__device__ __forceinline__ uint64_t times_share(uint64_t value, uint32_t share)
{
    uint64_t product = 0;
    for (; share > 0; share >>= 1, value <<= 1)
        product += share & 1 ? value : 0;
    return product;
}

/* For a quotient of at most 2^bits. */
__device__ __forceinline__ uint64_t divide_up(uint64_t value, uint64_t divisor, int bits)
{
    uint64_t quotient = 0;
#pragma unroll 1
    for (int bit = bits - 1; bit >= 0; bit--) {
        const bool fits = value >> bit >= divisor;
        value -= fits ? divisor << bit : 0;
        quotient = 2 * quotient + fits;
    }
    return quotient + (value > 0);
}

} // namespace

template <typename Sample>
__global__ void __launch_bounds__(BLOCK_THREADS) sum_levels(const kernel_job job)
{
    WarpWalk<Sample> walk(job);
    if (!walk.has_tile)
        return;

    uint32_t largest = 0, sum = 0;
    while (walk.next(job)) {
#pragma unroll
        for (int i = 0; i < Chunk<Sample>::PIXELS; i++) {
            largest = max(largest, walk.chunk.value(i));
            sum += walk.chunk.value(i);
        }
    }
    tile_levels levels = {max_of_lanes(largest), 0, 0, 0};
    if (walk.tile.options[OPTION_IS_BORDER]) {
        levels.sum = sum_lanes(sum);
        levels.count = walk.tile.pixel_count;
    }
    if (walk.lane == 0)
        *walk.template sums<tile_levels>(job) = levels;
}

EXPORT_KERNEL(cuda_levels, sum_levels)

__global__ void __launch_bounds__(BLOCK_THREADS) find_threshold(const kernel_job job)
{
    const WarpWalk<uint8_t> walk(job);
    if (!walk.has_tile)
        return;

    const uint4 *levels = walk.sums<uint4>(job) - walk.tile.pixel_count;
    uint32_t largest = 0, count = 0;
    uint64_t sum = 0;
#pragma unroll 1
    for (uint32_t i = walk.lane; i < walk.tile.pixel_count; i += WARP_THREADS) {
        const uint4 tile = levels[i]; /* A struct tile_levels, as one load. */
        largest = max(largest, tile.x);
        sum += tile.y;
        count += tile.z + tile.w;
    }
    largest = max_of_lanes(largest);
    sum = sum_lanes(sum);
    count = sum_lanes(count);
    if (walk.lane > 0)
        return;

    const uint64_t keys = THRESHOLD_KEYS(walk.tile);
    const uint32_t share = keys % (1 << SHARE_BITS);
    uint64_t scaled = times_share(largest, share) + (keys >> SHARE_BITS);
    if (count > 0)
        scaled += divide_up(times_share(sum, WHOLE_SHARE - share), count, 16 + SHARE_BITS);
    roi_threshold threshold = {};
    threshold.value = (uint16_t)divide_up(scaled, WHOLE_SHARE, 16);
    *walk.sums<roi_threshold>(job) = threshold;
}

#ifndef __CUDACC_RTC__
extern "C" const void *cuda_threshold(uint32_t)
{
    return (const void *)find_threshold;
}
#endif
