/* The moments pass: statistics and centroid moments in one read of the pixels. */
#include "cuda/tile_walk.cuh"
#include "measure/passes/moments/sums.h"

namespace
{

static_assert(MOMENTS_TILE_SPANS <= 64, "see the bounds in ThreadSums");

/* One thread's sums, with i counted from its chunk's first pixel. A thread sees each pixel of at
 * most 64 rows once, so the largest 32-bit sum, `wiy`, stays below 65535 * 28 * 2016 < 2^32. */
template <typename Sample, weighting WEIGHTING>
struct ThreadSums {
    static const bool IS_BY_COLUMN = false;

    uint32_t threshold = 0;
    uint32_t sum = 0, low = 0xffffffffU, high = 0;
    uint64_t squares = 0;
    uint32_t area = 0, w = 0, wi = 0, wii = 0, wy = 0, wiy = 0;
    uint64_t wyy = 0;

    __device__ __forceinline__ void add(const Chunk<Sample> &chunk)
    {
        /* Three running sums from the right weigh a pixel by 1, i and i (i + 1) / 2. */
        uint32_t row_w = 0, row_wi = 0, row_triangle = 0, byte_squares = 0;
#pragma unroll
        for (int i = Chunk<Sample>::PIXELS - 1; i >= 0; i--) {
            const uint32_t value = (uint16_t)chunk.value(i); /* Or the square casts it again. */
            low = min(low, chunk.leading(i));
            high = max(high, value);
            if (sizeof(Sample) == 1)
                byte_squares += short_product(value, value);
            else
                squares += short_product(value, value);
            if (WEIGHTING != WEIGH_ALL) /* Then the weights add up to the sum anyway. */
                sum += value;

            row_wi += row_w;
            row_triangle += row_wi;
            if (WEIGHTING == WEIGH_ALL)
                row_w += value;
            if (WEIGHTING == WEIGH_ABOVE_THRESHOLD) {
                const uint32_t lit = value >= threshold ? 0xffffffffU : 0;
                row_w += value & lit;
                area -= lit;
            }
        }
        squares += byte_squares;
        w += row_w;
        wi += row_wi;
        wii += 2 * row_triangle - row_wi;
        const uint32_t y = (uint16_t)chunk.y;
        wy += row_w * y;
        wiy += row_wi * y;
        wyy += (uint64_t)(row_w * (uint16_t)short_product(y, y)); /* Below 2^19 * 2^12. */
    }

    /* In the tile's coordinates, where x = i + dx. A negative dx comes right modulo 2^64. */
    __device__ __forceinline__ tile_moments in_tile(uint64_t dx) const
    {
        tile_moments moments;
        moments.squares = squares;
        moments.wx = wi + dx * w;
        moments.wy = wy;
        moments.wxx = wii + dx * (wi + moments.wx);
        moments.wyy = wyy;
        moments.wxy = wiy + dx * wy;
        moments.sum = WEIGHTING == WEIGH_ALL ? w : sum;
        moments.w = w;
        moments.area = area;
        moments.min = (uint16_t)(low >> (32 - 8 * sizeof(Sample)));
        moments.max = (uint16_t)high;
        return moments;
    }
};

template <bool WANTS_CENTROID>
__device__ __forceinline__ void merge(tile_moments &sum, const tile_moments &part)
{
    sum.squares += part.squares;
    sum.sum += part.sum;
    sum.min = part.min < sum.min ? part.min : sum.min;
    sum.max = part.max > sum.max ? part.max : sum.max;
    if (WANTS_CENTROID) {
        sum.wx += part.wx;
        sum.wy += part.wy;
        sum.wxx += part.wxx;
        sum.wyy += part.wyy;
        sum.wxy += part.wxy;
        sum.w += part.w;
        sum.area += part.area;
    }
}

template <typename Value>
__device__ __forceinline__ Value from_lane(Value value, int distance)
{
    return __shfl_xor_sync(0xffffffffU, value, distance);
}

/* Afterwards each group of `lanes` neighbouring lanes holds its total. */
template <bool WANTS_CENTROID>
__device__ __forceinline__ void merge_lanes(tile_moments &own, int lanes)
{
#pragma unroll
    for (int distance = lanes / 2; distance > 0; distance /= 2) {
        tile_moments other = own;
        const uint32_t extremes = from_lane((uint32_t)own.max << 16 | own.min, distance);
        other.min = (uint16_t)extremes;
        other.max = (uint16_t)(extremes >> 16);
        other.squares = from_lane(own.squares, distance);
        other.sum = from_lane(own.sum, distance);
        if (WANTS_CENTROID) {
            other.wx = from_lane(own.wx, distance);
            other.wy = from_lane(own.wy, distance);
            other.wxx = from_lane(own.wxx, distance);
            other.wyy = from_lane(own.wyy, distance);
            other.wxy = from_lane(own.wxy, distance);
            other.w = from_lane(own.w, distance);
            other.area = from_lane(own.area, distance);
        }
        merge<WANTS_CENTROID>(own, other);
    }
}

template <typename Sample, weighting WEIGHTING>
__device__ __forceinline__ tile_moments sum_warp(const kernel_job &job, const Team<Sample> &team,
                                                 uint32_t threshold)
{
    ThreadSums<Sample, WEIGHTING> sums;
    sums.threshold = threshold;
    team.walk(job, sums);

    tile_moments moments = sums.in_tile((uint64_t)team.chunk_left - team.tile.x);
    if (WEIGHTING == WEIGH_ALL && team.rank == 0)
        moments.area = team.tile.pixel_count;
    merge_lanes<WEIGHTING != WEIGH_NONE>(moments, WARP_THREADS);
    return moments;
}

} // namespace

template <typename Sample>
__global__ void __launch_bounds__(BLOCK_THREADS) sum_moments(const kernel_job job)
{
    __shared__ tile_moments warp_moments[BLOCK_WARPS];

    const Team<Sample> team(job);
    if (!team.has_tile)
        return;
    const uint32_t threshold = threshold_of(job, team.tile);
    tile_moments moments = team.tile.options[OPTION_WEIGHTING] == WEIGH_NONE
                               ? sum_warp<Sample, WEIGH_NONE>(job, team, threshold)
                           : threshold == 0
                               ? sum_warp<Sample, WEIGH_ALL>(job, team, threshold)
                               : sum_warp<Sample, WEIGH_ABOVE_THRESHOLD>(job, team, threshold);

    if (team.is_block) {
        if (threadIdx.x % WARP_THREADS == 0)
            warp_moments[threadIdx.x / WARP_THREADS] = moments;
        __syncthreads();
        if (threadIdx.x >= WARP_THREADS)
            return;
        moments = warp_moments[threadIdx.x % BLOCK_WARPS];
        merge_lanes<true>(moments, BLOCK_WARPS);
    }
    if (team.rank == 0)
        *reinterpret_cast<tile_moments *>(team.sums(job)) = moments;
}

EXPORT_KERNEL(cuda_moments, sum_moments)
