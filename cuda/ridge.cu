/* The ridge pass: the first moments of each column's lit pixels. */
#include "cuda/column_totals.cuh"
#include "measure/ridge/sums.h"

namespace
{

/* COUNTS has n in its upper half, and in its lower the sum of y, which is below 2^15. */
enum ridge_sum { RIDGE_W, RIDGE_WY, RIDGE_COUNTS, RIDGE_SUM_COUNT };

template <typename Sample>
struct ThreadRidge {
    static const bool IS_BY_COLUMN = true;

    uint32_t threshold = 0;
    uint32_t sums[RIDGE_SUM_COUNT][Chunk<Sample>::PIXELS] = {};

    __device__ __forceinline__ void add(const Chunk<Sample> &chunk)
    {
#pragma unroll
        for (int i = 0; i < Chunk<Sample>::PIXELS; i++) {
            const uint32_t value = chunk.unmasked(i);
            const uint32_t lit = chunk.holds(i) && value >= threshold ? 0xffffffffU : 0;
            sums[RIDGE_W][i] += value & lit;
            sums[RIDGE_WY][i] += short_product(value & lit, chunk.y);
            sums[RIDGE_COUNTS][i] += (0x10000 + chunk.y) & lit;
        }
    }
};

__device__ __forceinline__ void store(ridge_column &column, int which, uint32_t total)
{
    if (which == RIDGE_W) {
        column.w = total;
    } else if (which == RIDGE_WY) {
        column.wy = total;
    } else {
        column.n = total >> 16;
        column.y = total & 0xffff;
    }
}

} // namespace

template <typename Sample>
__global__ void __launch_bounds__(BLOCK_THREADS) sum_ridge(const kernel_job job)
{
    /* For one sum at a time: all three of an 8-bit frame would pass a TX2's 48 KiB. */
    __shared__ ColumnTotals<Sample> totals;

    const Team<Sample> team(job);
    ThreadRidge<Sample> ridge;
    ridge.threshold = threshold_of(job, team.tile);
    team.walk(job, ridge);

    ridge_column *out = reinterpret_cast<ridge_column *>(team.sums(job));
#pragma unroll
    for (int which = 0; which < RIDGE_SUM_COUNT; which++) {
        if (which > 0)
            __syncthreads();
#pragma unroll
        for (uint32_t i = 0; i < Team<Sample>::PIXELS; i++)
            totals.put(i, ridge.sums[which][i]);
        __syncthreads();
        for (uint32_t x = team.rank; team.has_tile && x < team.tile.width; x += team.size)
            store(out[x], which, totals.total(team, x));
    }
}

EXPORT_KERNEL(cuda_ridge, sum_ridge)
