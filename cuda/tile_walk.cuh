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

/* In this block's frame. */
__device__ __forceinline__ uint32_t threshold_of(const kernel_job &job, const struct tile &tile)
{
    if (tile.threshold_offset == 0)
        return tile.threshold;
    return *reinterpret_cast<const uint16_t *>(job.sums + (uint64_t)blockIdx.y * job.sums_bytes +
                                               tile.threshold_offset);
}

/* Of two factors below 2^16. Told so, a TX2 multiplies in one instruction rather than three. */
__device__ __forceinline__ uint32_t short_product(uint32_t a, uint32_t b)
{
    return (uint32_t)(uint16_t)a * (uint16_t)b;
}

/* A driver's rows can be longer than 2^16 bytes, but a frame is shorter than 2^32. */
__device__ __forceinline__ uint32_t rows_in_bytes(uint32_t rows, uint32_t stride)
{
    return (uint16_t)rows * stride;
}

/* Indices are constants once the callers' loops are unrolled, so the arrays stay in registers. */
template <typename Sample>
struct Chunk {
    static const int WORDS = CHUNK_BYTES / 4, PIXELS = CHUNK_BYTES / sizeof(Sample);

    uint32_t words[WORDS];
    uint32_t masks[WORDS];  /* All ones in the pixels that belong to the span. */
    uint32_t masked_extent; /* The length and the x of the span that the masks are for. */
    uint32_t y;             /* From the tile's top. */

    /* Pixel i, or 0 if it lies outside the span. */
    __device__ __forceinline__ uint32_t value(int i) const
    {
        return pick(words[i * WORDS / PIXELS] & masks[i * WORDS / PIXELS], i);
    }

    /* A word that starts with pixel i, or with the largest sample if that lies outside the span.
     * The least of such words starts with the least pixel. */
    __device__ __forceinline__ uint32_t leading(int i) const
    {
        const uint32_t word = words[i * WORDS / PIXELS] | ~masks[i * WORDS / PIXELS];
        const uint32_t end = (uint32_t)(i + 1) * sizeof(Sample) % 4; /* In bytes. */
        return end == 0 ? word : __byte_perm(0, word, 0x76543210U >> 4 * end & 0xffff);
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

    /* `left` is the frame column of the chunk's first pixel. A rectangle's rows are all alike, so
     * its masks are made once. */
    __device__ __forceinline__ void fit_masks(uint2 packed_span, uint32_t left)
    {
        const uint32_t extent = __byte_perm(packed_span.x, packed_span.y, 0x5410);
        if (extent == masked_extent)
            return;
        const int begin = (int)(extent & 0xffff) - (int)left;
        set_masks(begin, begin + (int)(extent >> 16));
        masked_extent = extent;
    }

    static __device__ __forceinline__ uint32_t low_bits(int count)
    {
        return __funnelshift_lc(0xffffffffU, 0, (uint32_t)max(count, 0));
    }
};

template <typename Sample>
struct Team {
    static const uint32_t PIXELS = Chunk<Sample>::PIXELS;
    /* Several loads are started before any is used, or a loop would run at the speed of the
     * memory's latency. */
    static const uint32_t LOADS = 4, SPAN_LOADS = 2;

    bool is_block, is_rectangle;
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
        tile = has_tile ? job.tiles[index].tile : no_tile();
        is_rectangle = has_tile && job.tiles[index].is_rectangle;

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

    /* Calls sums.add(chunk) for each of this thread's chunks. Sums::IS_BY_COLUMN says that columns
     * outside the tile do no harm, since their sums are never read. The loop for rectangles
     * saves two or three instructions for a pixel, and triples the code. */
    template <bool HAS_RECTANGLE_LOOP = true, typename Sums>
    __device__ __forceinline__ void walk(const kernel_job &job, Sums &sums) const
    {
        const uint32_t slot = slot_of(job.first_slot, job.slot_count);
        const uint8_t *column = job.frames + slot * job.slot_bytes + chunk_left * sizeof(Sample);
        uint32_t at = rank / chunks;
        if (at >= rows)
            return;
        if (HAS_RECTANGLE_LOOP && is_rectangle && at + (LOADS - 1) * rows < tile.span_count)
            at = walk_rectangle(column, job.stride, at, sums);
        walk_spans(column, job.stride, job.spans + tile.first_span, at, sums);
    }

    /* Reads no span, and so waits for none. Returns where fewer than LOADS rows are left. */
    template <typename Sums>
    __device__ __forceinline__ uint32_t walk_rectangle(const uint8_t *column, uint32_t stride,
                                                       uint32_t at, Sums &sums) const
    {
        Chunk<Sample> chunk = {};
        const int begin = (int)tile.x - (int)chunk_left;
        if (Sums::IS_BY_COLUMN)
            chunk.set_masks(0, PIXELS);
        else
            chunk.set_masks(begin, begin + tile.width);

        const uint8_t *first = column + rows_in_bytes(tile.y + at, stride);
        const uint32_t step = rows_in_bytes(rows, stride);
        const uint32_t end = tile.span_count - (LOADS - 1) * rows;
#pragma unroll 1
        for (;; first += LOADS * step) {
            uint4 loaded[LOADS];
#pragma unroll
            for (uint32_t i = 0; i < LOADS; i++)
                loaded[i] = *reinterpret_cast<const uint4 *>(first + i * step);
#pragma unroll
            for (uint32_t i = 0; i < LOADS; i++, at += rows) {
                chunk.set_words(loaded[i]);
                chunk.y = at;
                sums.add(chunk);
            }
            if (at >= end)
                return at;
        }
    }

    template <typename Sums>
    __device__ __forceinline__ void walk_spans(const uint8_t *column, uint32_t stride,
                                               const span *spans, uint32_t at, Sums &sums) const
    {
        const uint32_t count = tile.span_count;
        Chunk<Sample> chunk = {};
        for (; at < count; at += SPAN_LOADS * rows) {
            uint2 packed[SPAN_LOADS]; /* A struct span, as one load: x, y and then length. */
            uint4 loaded[SPAN_LOADS];
#pragma unroll
            for (uint32_t i = 0; i < SPAN_LOADS; i++) {
                packed[i] = *reinterpret_cast<const uint2 *>(spans + min(at + i * rows, count - 1));
                loaded[i] = *reinterpret_cast<const uint4 *>(
                    column + rows_in_bytes(packed[i].x >> 16, stride));
            }
#pragma unroll
            for (uint32_t i = 0; i < SPAN_LOADS; i++) {
                if (i > 0 && at + i * rows >= count)
                    break;
                chunk.fit_masks(packed[i], chunk_left);
                chunk.set_words(loaded[i]);
                chunk.y = (packed[i].x >> 16) - tile.y;
                sums.add(chunk);
            }
        }
    }
};
