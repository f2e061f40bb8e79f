/* The columns pass: the sum of each column of a tile. */
#include "cuda/tile_walk.cuh"

namespace
{

template <typename Sample>
struct ThreadColumns {
    uint32_t sums[Chunk<Sample>::PIXELS] = {};

    __device__ __forceinline__ void add(const Chunk<Sample> &chunk)
    {
#pragma unroll
        for (int i = 0; i < Chunk<Sample>::PIXELS; i++)
            sums[i] += chunk.value(i);
    }
};

} // namespace

template <typename Sample>
__global__ void __launch_bounds__(BLOCK_THREADS) sum_columns(const kernel_job job)
{
    const uint32_t PIXELS = Team<Sample>::PIXELS;
    /* The padding puts the 32 columns that a warp reads back into 32 different banks. */
    __shared__ uint32_t partial[PIXELS][BLOCK_THREADS + WARP_THREADS / PIXELS];

    const Team<Sample> team(job);
    ThreadColumns<Sample> columns;
    team.walk(job, columns);
#pragma unroll
    for (uint32_t i = 0; i < PIXELS; i++)
        partial[i][threadIdx.x] = columns.sums[i];
    __syncthreads();
    if (!team.has_tile)
        return;

    uint32_t *out = reinterpret_cast<uint32_t *>(team.sums(job));
    for (uint32_t x = team.rank; x < PADDED_SUMS(team.tile.width); x += team.size) {
        const uint32_t at = team.tile.x - team.left + x;
        const uint32_t first_thread = threadIdx.x - team.rank + at / PIXELS;
        uint32_t sum = 0;
        for (uint32_t row = 0; x < team.tile.width && row < team.rows; row++)
            sum += partial[at % PIXELS][first_thread + row * team.chunks];
        out[x] = sum;
    }
}

#ifndef __CUDACC_RTC__
const void *columns_kernel(uint32_t sample_bytes)
{
    return sample_bytes == 2 ? (const void *)sum_columns<uint16_t>
                             : (const void *)sum_columns<uint8_t>;
}
#endif
