/* How a team of threads, a block or a warp, reads one tile.
 *
 * The tile's columns are cut into aligned 16-byte chunks. Each thread keeps to one column of
 * chunks and takes every Nth span, so neighbouring threads load neighbouring bytes, and a thread's
 * x stays fixed for the whole tile. Pixels of a chunk that lie outside the span are masked. */
#pragma once

#include "cuda/kernels.h"

/* Of this block's frame. */
__device__ __forceinline__ uint32_t slot_of(uint32_t first_slot, uint32_t slot_count)
{
    const uint32_t slot = first_slot + blockIdx.y;
    return slot >= slot_count ? slot - slot_count : slot;
}

/* Indices are constants once the callers' loops are unrolled, so the arrays stay in registers. */
template <typename Sample>
struct Chunk {
    static const int WORDS = CHUNK_BYTES / 4, PIXELS = CHUNK_BYTES / sizeof(Sample);

    uint32_t words[WORDS];
    uint32_t masks[WORDS]; /* All ones in the pixels that belong to the span. */
    uint32_t y;            /* From the tile's top. */

    /* Pixel i, or 0 if it lies outside the span. */
    __device__ __forceinline__ uint32_t value(int i) const
    {
        return pick(words[i * WORDS / PIXELS] & masks[i * WORDS / PIXELS], i);
    }

    /* Pixel i, or the largest sample if it lies outside the span. */
    __device__ __forceinline__ uint32_t value_or_top(int i) const
    {
        return pick(words[i * WORDS / PIXELS] | ~masks[i * WORDS / PIXELS], i);
    }

    __device__ __forceinline__ uint32_t unmasked(int i) const
    {
        return pick(words[i * WORDS / PIXELS], i);
    }

    __device__ __forceinline__ bool holds(int i) const
    {
        return pick(masks[i * WORDS / PIXELS], i) != 0;
    }

    __device__ __forceinline__ void set_words(uint4 loaded)
    {
        words[0] = loaded.x;
        words[1] = loaded.y;
        words[2] = loaded.z;
        words[3] = loaded.w;
    }

    /* One instruction. Given a shift and an AND, the compiler masks each pixel by itself. */
    static __device__ __forceinline__ uint32_t pick(uint32_t word, int i)
    {
        const uint32_t byte = (uint32_t)i * sizeof(Sample) % 4;
        return __byte_perm(word, 0, sizeof(Sample) == 1 ? 0x4440 + byte : 0x4410 + byte * 0x11);
    }

    /* `begin` and `end` are in pixels from the chunk's first, and may lie outside it. */
    __device__ __forceinline__ void set_masks(int begin, int end)
    {
        const int bits = 8 * sizeof(Sample);
#pragma unroll
        for (int i = 0; i < WORDS; i++)
            masks[i] = low_bits(end * bits - 32 * i) & ~low_bits(begin * bits - 32 * i);
    }

    static __device__ __forceinline__ uint32_t low_bits(int count)
    {
        return __funnelshift_lc(0xffffffffU, 0, (uint32_t)max(count, 0));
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

        const uint32_t slot = slot_of(job.first_slot, job.slot_count);
        const uint8_t *column = job.frames + slot * job.slot_bytes + chunk_left * sizeof(Sample);
        const span *spans = job.spans + tile.first_span;

        const uint32_t first = rank / chunks;
        const uint32_t count = first < rows ? tile.span_count : 0;
        Chunk<Sample> chunk = {};
        uint32_t masked_extent = 0;

        for (uint32_t at = first; at < count; at += LOADS * rows) {
            uint2 packed[LOADS]; /* A struct span, as one load: x, y and then length. */
            uint4 loaded[LOADS];
#pragma unroll
            for (uint32_t i = 0; i < LOADS; i++) {
                packed[i] = *reinterpret_cast<const uint2 *>(spans + min(at + i * rows, count - 1));
                const uint32_t row_offset = (packed[i].x >> 16) * job.stride; /* Below 2^29. */
                loaded[i] = *reinterpret_cast<const uint4 *>(column + row_offset);
            }
#pragma unroll
            for (uint32_t i = 0; i < LOADS; i++) {
                if (i > 0 && at + i * rows >= count)
                    break;
                /* A rectangle's rows are all alike, so its masks are made once. */
                const uint32_t extent = packed[i].y << 16 | (packed[i].x & 0xffff);
                if (extent != masked_extent) {
                    const int begin = (int)(extent & 0xffff) - (int)chunk_left;
                    chunk.set_masks(begin, begin + (int)(extent >> 16));
                    masked_extent = extent;
                }
                chunk.set_words(loaded[i]);
                chunk.y = (packed[i].x >> 16) - tile.y;
                sums.add(chunk);
            }
        }
    }
};
