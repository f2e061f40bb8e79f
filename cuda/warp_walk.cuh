/* How one warp reads a narrow tile, with no shared memory and no barrier.
 *
 * As in tile_walk.cuh, each lane keeps to one column of aligned chunks. Here the lanes across a
 * span are a power of two, and all lanes take every step, with empty masks where they have nothing.
 * So lanes may shuffle at any time: along a span, or down the tile. */
#pragma once

#include "cuda/tile_walk.cuh"

static_assert(NARROW_TILE_COLUMNS * sizeof(uint16_t) <= WARP_THREADS * CHUNK_BYTES,
              "a warp must span a tile");

/* The sum over the lanes whose numbers differ only in the bits from `first` up to `end`. */
template <typename Value>
__device__ __forceinline__ Value sum_lanes(Value value, uint32_t first = 1,
                                           uint32_t end = WARP_THREADS)
{
    for (uint32_t distance = first; distance < end; distance *= 2)
        value += __shfl_xor_sync(0xffffffffU, value, (int)distance);
    return value;
}

template <typename Sample>
struct WarpWalk {
    static const int PIXELS = Chunk<Sample>::PIXELS;

    bool has_tile; /* The same for the whole warp, which returns if it has none. */
    struct tile tile;
    uint32_t lane, across;
    int x;           /* Of the lane's first pixel, from the tile's left edge. May be negative. */
    uint32_t column; /* The same in the frame; for a lane past the tile, that of its last chunk. */
    const uint8_t *frame, *previous; /* At `column` in their first rows. */

    /* Of this step. */
    uint32_t index; /* Of the span. Past the last, `row` is that of the last. */
    uint32_t row;
    int place; /* Of the lane's first pixel among all the tile's, if the span went on so far. */
    Chunk<Sample> chunk;

    /* With a `least_across` of WARP_THREADS, each step is one span. */
    __device__ __forceinline__ explicit WarpWalk(const kernel_job &job, uint32_t least_across = 1)
        : chunk()
    {
        const uint32_t tile_index = blockIdx.x * BLOCK_WARPS + threadIdx.x / WARP_THREADS;
        has_tile = tile_index < job.tile_count;
        tile = has_tile ? job.tiles[tile_index].tile : Team<Sample>::no_tile();
        lane = threadIdx.x % WARP_THREADS;

        const uint32_t first = tile.x / PIXELS, last = (tile.x + tile.width - 1U) / PIXELS;
        for (across = least_across; across <= last - first;)
            across *= 2;
        x = (int)((first + lane % across) * PIXELS) - tile.x;
        column = min(first + lane % across, last) * PIXELS;
        index = lane / across - WARP_THREADS / across;
        row = 0;
        place = 0;

        const uint32_t slot = slot_of(job.first_slot, job.slot_count);
        const bool has_previous = blockIdx.y > 0 || job.has_previous;
        const uint8_t *at_column = job.frames + column * sizeof(Sample);
        frame = at_column + slot * job.slot_bytes;
        previous = at_column + (!has_previous ? slot
                                : slot > 0    ? slot - 1
                                              : job.slot_count - 1) *
                                   job.slot_bytes;
    }

    /* Loads the next `chunk`. False for all lanes at once. */
    __device__ __forceinline__ bool next(const kernel_job &job)
    {
        index += WARP_THREADS / across;
        if (index - lane / across >= tile.span_count)
            return false;
        uint2 packed = *reinterpret_cast<const uint2 *>(job.spans + tile.first_span +
                                                        min(index, tile.span_count - 1U));
        const int begin = (int)(packed.x & 0xffff) - tile.x - x;
        row = packed.x >> 16;
        place = (int)(packed.y >> 16) - begin;
        chunk.y = row - tile.y;
        if (index >= tile.span_count)
            packed.y = 0; /* Its length. */
        chunk.fit_masks(packed, (uint32_t)(tile.x + x));
        chunk = load(job, frame, row);
        return true;
    }

    /* The lane's chunk of another row or frame, with this step's masks. */
    __device__ __forceinline__ Chunk<Sample> load(const kernel_job &job, const uint8_t *pixels,
                                                  uint32_t y) const
    {
        Chunk<Sample> loaded = chunk;
        loaded.set_words(*reinterpret_cast<const uint4 *>(pixels + rows_in_bytes(y, job.stride)));
        return loaded;
    }

    template <typename Sum>
    __device__ __forceinline__ Sum *sums(const kernel_job &job) const
    {
        return reinterpret_cast<Sum *>(job.sums + (uint64_t)blockIdx.y * job.sums_bytes +
                                       tile.sums_offset);
    }
};
