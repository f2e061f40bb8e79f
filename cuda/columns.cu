/* The columns pass: the sum of each column of a tile. */
#include "cuda/column_totals.cuh"
#include "measure/passes/columns/sums.h"

namespace
{

static_assert(COLUMNS_TILE_SPANS * 0xff <= 0xffff, "a column of bytes is summed in 16 bits");

/* Words are added whole, and again with only their odd pixels, each moved down into the even one's
 * place. What the first sum has beyond the second is the even pixels, modulo 2^32. */
template <typename Sample>
struct ThreadColumns {
    static const bool IS_BY_COLUMN = true;
    static const uint32_t WORDS = Chunk<Sample>::WORDS, PER_WORD = 4 / sizeof(Sample);

    uint32_t whole[WORDS] = {}, odd[WORDS] = {};

    __device__ __forceinline__ void add(const Chunk<Sample> &chunk)
    {
#pragma unroll
        for (uint32_t i = 0; i < WORDS; i++) {
            const uint32_t word = chunk.words[i] & chunk.masks[i];
            whole[i] += word;
            odd[i] += sizeof(Sample) == 1 ? __byte_perm(word, 0, 0x4341) : word >> 16;
        }
    }

    __device__ __forceinline__ uint32_t sum(uint32_t i) const
    {
        const uint32_t word = i / PER_WORD;
        const uint32_t sums = i % 2 ? odd[word] : whole[word] - (odd[word] << 8 * sizeof(Sample));
        return sizeof(Sample) == 2 ? sums : i % 4 < 2 ? sums & 0xffff : sums >> 16;
    }
};

} // namespace

template <typename Sample>
__global__ void __launch_bounds__(BLOCK_THREADS) sum_columns(const kernel_job job)
{
    __shared__ ColumnTotals<Sample> totals;

    const Team<Sample> team(job);
    ThreadColumns<Sample> columns;
    team.walk(job, columns);
#pragma unroll
    for (uint32_t i = 0; i < Team<Sample>::PIXELS; i++)
        totals.put(i, columns.sum(i));
    __syncthreads();
    if (!team.has_tile)
        return;

    uint32_t *out = reinterpret_cast<uint32_t *>(team.sums(job));
    for (uint32_t x = team.rank; x < PADDED_SUMS(team.tile.width); x += team.size)
        out[x] = x < team.tile.width ? totals.total(team, x) : 0;
}

EXPORT_KERNEL(cuda_columns, sum_columns)
