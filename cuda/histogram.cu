/* The histogram pass. A team counts with 32-bit atomics: in shared memory if its tile's bins fit
 * there, and otherwise in their final place. */
#include "cuda/tile_walk.cuh"
#include "measure/histogram/sums.h"

namespace
{

template <typename Sample>
struct ThreadBins {
    static const bool IS_BY_COLUMN = false;

    uint32_t *counts;
    uint32_t low, range;
    /* The digits, of 16 bits, of bins / range, rounded up at the last. Its error times an offset
     * is below 2^-16, the smallest remainder, so multiplying by it divides exactly. A range has at
     * least two values, so the first digit fits. */
    uint32_t whole, upper, lower;
    uint32_t run_bin = 0, run_length = 0;

    __device__ __forceinline__ ThreadBins(const struct tile &tile, uint32_t *place)
        : counts(place), low(tile.options[OPTION_LOW]), range(tile.options[OPTION_HIGH] - low + 1)
    {
        const uint32_t bins = tile.options[OPTION_LAST_BIN] + 1U, rest = bins % range << 16;
        whole = bins / range;
        upper = rest / range;
        lower = ((rest % range << 16) + range - 1) / range;
    }

    /* An offset of `range` gives the place after the last bin. */
    __device__ __forceinline__ uint32_t bin_of(uint32_t value) const
    {
        const uint32_t offset = min(value - low, range);
        const uint32_t fraction =
            short_product(offset, upper) + (short_product(offset, lower) >> 16);
        return value < low ? 0 : short_product(offset, whole) + (fraction >> 16) + 1;
    }

    /* Neighbours mostly share a bin, so each run of them costs one atomic. */
    __device__ __forceinline__ void add(const Chunk<Sample> &chunk)
    {
#pragma unroll
        for (int i = 0; i < Chunk<Sample>::PIXELS; i++) {
            const uint32_t bin = bin_of(chunk.value(i));
            if (bin != run_bin) {
                atomicAdd(counts + run_bin, run_length);
                run_length = 0;
            }
            run_bin = bin;
            run_length++;
        }
    }
};

/* Masked pixels are counted as black, which is cheaper than to leave them out. Their number is
 * known, so black's bin starts that far below 0. */
template <typename Sample>
__device__ __forceinline__ void start_counts(const Team<Sample> &team, uint32_t *counts)
{
    const uint32_t read = team.tile.span_count * team.chunks * Team<Sample>::PIXELS;
    const uint32_t black_bin = team.tile.options[OPTION_LOW] == 0 ? 1 : 0;
    for (uint32_t at = team.rank; at < HISTOGRAM_SUMS(team.tile); at += team.size)
        counts[at] = at == black_bin ? team.tile.pixel_count - read : 0;
}

template <typename Sample>
__device__ __forceinline__ void count_tile(const kernel_job &job, const Team<Sample> &team,
                                           uint32_t *counts)
{
    start_counts(team, counts);
    __syncthreads();
    ThreadBins<Sample> bins(team.tile, counts);
    team.template walk<false>(job, bins);
    if (bins.run_length > 0)
        atomicAdd(counts + bins.run_bin, bins.run_length);
}

} // namespace

template <typename Sample>
__global__ void __launch_bounds__(BLOCK_THREADS) count_bins(const kernel_job job)
{
    __shared__ uint32_t shared_counts[BLOCK_WARPS * WARP_HISTOGRAM_SUMS];

    const Team<Sample> team(job);
    uint32_t *out = reinterpret_cast<uint32_t *>(team.sums(job));
    /* A tile with so many bins has a block to itself, so all its threads go the same way. */
    if (HISTOGRAM_SUMS(team.tile) > BLOCK_WARPS * WARP_HISTOGRAM_SUMS) {
        count_tile(job, team, out);
        return;
    }

    uint32_t *counts =
        shared_counts + (threadIdx.x - team.rank) / WARP_THREADS * WARP_HISTOGRAM_SUMS;
    count_tile(job, team, counts);
    __syncthreads();
    for (uint32_t at = team.rank; team.has_tile && at < HISTOGRAM_SUMS(team.tile); at += team.size)
        out[at] = counts[at];
}

EXPORT_KERNEL(cuda_histogram, count_bins)
