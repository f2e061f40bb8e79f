/* Adds up, through shared memory, what a team's threads found for each column of its tile.
 * A barrier must stand between `put` and `total`, and again before the next `put`. */
#pragma once

#include "cuda/tile_walk.cuh"

template <typename Sample>
struct ColumnTotals {
    static const uint32_t PIXELS = Chunk<Sample>::PIXELS;

    /* The padding puts the 32 columns that a warp reads back into 32 different banks. */
    uint32_t partial[PIXELS][BLOCK_THREADS + WARP_THREADS / PIXELS];

    /* For column `i` of this thread's chunks. */
    __device__ __forceinline__ void put(uint32_t i, uint32_t sum)
    {
        partial[i][threadIdx.x] = sum;
    }

    /* `x` is from the tile's left edge, and less than its width. */
    __device__ __forceinline__ uint32_t total(const Team<Sample> &team, uint32_t x) const
    {
        const uint32_t at = team.tile.x - team.left + x;
        const uint32_t first_thread = threadIdx.x - team.rank + at / PIXELS;
        uint32_t sum = 0;
#pragma unroll 4
        for (uint32_t row = 0; row < team.rows; row++)
            sum += partial[at % PIXELS][first_thread + row * team.chunks];
        return sum;
    }
};
