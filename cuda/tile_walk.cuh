/* How a team of threads, a block or a warp, reads one tile.
 *
 * The tile's columns are cut into aligned 16-byte chunks. Each thread keeps to one column of
 * chunks and takes every Nth span, so neighbouring threads load neighbouring bytes, and a thread's
 * x stays fixed for the whole tile. Pixels of a chunk that lie outside the span are masked. */
#pragma once

#include "cuda/kernels.h"

template <typename Sample>
struct Chunk {
    static const int PIXELS = CHUNK_BYTES / sizeof(Sample);

    uint4 words;
    uint32_t inside; /* Bit i: pixel i belongs to the span. */
    uint32_t y;      /* From the tile's top. */

    /* `i` is a constant once the caller's loop is unrolled, and `words` stays in registers. */
    __device__ __forceinline__ uint32_t value(int i) const
    {
        const int per_word = PIXELS / 4, bits = 32 / per_word, at = i / per_word;
        const uint32_t word = at == 0 ? words.x : at == 1 ? words.y : at == 2 ? words.z : words.w;
        return word >> (i % per_word * bits) & ((1U << bits) - 1);
    }
};

template <typename Sample>
struct Team {
    static const uint32_t PIXELS = Chunk<Sample>::PIXELS;

    bool is_block;
    bool has_tile; /* The last block may have more warps than tiles are left. */
    uint32_t size, rank;
    struct tile tile;
    uint32_t left;       /* The frame column at which the tile's first chunk starts. */
    uint32_t chunks;     /* Across the tile: at most `size`. */
    uint32_t rows;       /* The spans that the team reads at once. */
    uint32_t chunk_left; /* The frame column at which this thread's chunks start. */

    __device__ __forceinline__ explicit Team(const kernel_job &job)
    {
        is_block = blockIdx.x < job.large_tile_count;
        size = is_block ? BLOCK_THREADS : WARP_THREADS;
        rank = threadIdx.x & (size - 1);

        uint32_t index = blockIdx.x;
        if (!is_block)
            index = job.large_tile_count + (index - job.large_tile_count) * BLOCK_WARPS +
                    threadIdx.x / WARP_THREADS;
        has_tile = index < job.tile_count;
        tile = has_tile ? job.tiles[index] : no_tile();

        left = tile.x / PIXELS * PIXELS;
        chunks = (tile.x + tile.width - left + PIXELS - 1) / PIXELS;
        rows = size / chunks;
        chunk_left = left + rank % chunks * PIXELS;
    }

    static __device__ __forceinline__ struct tile no_tile()
    {
        struct tile empty = {};
        empty.width = 1;
        return empty;
    }

    __device__ __forceinline__ uint8_t *sums(const kernel_job &job) const
    {
        return job.sums + (uint64_t)blockIdx.y * job.sums_bytes + tile.sums_offset;
    }

    /* Calls sums.add(chunk) for each of this thread's chunks. */
    template <typename Sums>
    __device__ __forceinline__ void walk(const kernel_job &job, Sums &sums) const
    {
        /* Several loads are started before any is used, or the loop would run at the speed of
         * the memory's latency. */
        const uint32_t LOADS = 4;

        uint32_t slot = job.first_slot + blockIdx.y;
        slot -= slot >= job.slot_count ? job.slot_count : 0;
        const uint8_t *column = job.frames + slot * job.slot_bytes + chunk_left * sizeof(Sample);
        const span *spans = job.spans + tile.first_span;

        const uint32_t first = rank / chunks;
        const uint32_t count = first < rows ? tile.span_count : 0;
        for (uint32_t at = first; at < count; at += LOADS * rows) {
            Chunk<Sample> loaded[LOADS];
#pragma unroll
            for (uint32_t i = 0; i < LOADS; i++) {
                const uint32_t index = at + i * rows;
                loaded[i] = load(column, job.stride, &spans[index < count ? index : at]);
            }
#pragma unroll
            for (uint32_t i = 0; i < LOADS; i++) {
                if (at + i * rows < count)
                    sums.add(loaded[i]);
            }
        }
    }

    __device__ __forceinline__ Chunk<Sample> load(const uint8_t *column, uint32_t stride,
                                                  const span *row) const
    {
        /* Member by member, CUDA 10.2 makes two loads of this. */
        const uint2 packed = *reinterpret_cast<const uint2 *>(row);
        const uint32_t x = packed.x & 0xffff, y = packed.x >> 16, length = packed.y & 0xffff;

        const int begin = (int)x - (int)chunk_left;
        const uint32_t row_offset = y * stride; /* Below 2^29. */
        Chunk<Sample> chunk;
        chunk.words = *reinterpret_cast<const uint4 *>(column + row_offset);
        chunk.inside = first_pixels(begin + (int)length) & ~first_pixels(begin);
        chunk.y = y - tile.y;
        return chunk;
    }

    static __device__ __forceinline__ uint32_t first_pixels(int count)
    {
        return (1U << min(max(count, 0), (int)PIXELS)) - 1;
    }
};
