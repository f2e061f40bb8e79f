/* The beam pass: the moments of each cell. A warp takes one span at a time, so each lane has its
 * own one or two columns of cells, and no sum crosses lanes. */
#include "cuda/warp_walk.cuh"
#include "measure/beam/sums.h"

namespace
{

template <typename Sample>
struct LaneCells {
    static const int COUNT = Chunk<Sample>::PIXELS / CELL_SIDE;

    cell_sums cells[COUNT];
    uint8_t *out; /* The tile's. */
    uint32_t columns;
    uint32_t first; /* The lane's first column. Below 0 it wraps, and is then past `columns`. */

    /* Writes the cells and clears them. */
    __device__ __forceinline__ void write(uint32_t row)
    {
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            const uint32_t place = short_product(row, columns) + first + i;
            if (first + i < columns)
                *reinterpret_cast<cell_sums *>(out + short_product(place, sizeof(cell_sums))) =
                    cells[i];
            cells[i] = cell_sums();
        }
    }
};

/* The lane's pixels, each clamped as sums.h says, and 0 outside the span. */
template <typename Sample>
__device__ __forceinline__ void load_clamped(const kernel_job &job, const WarpWalk<Sample> &walk,
                                             uint32_t *values)
{
    const int PIXELS = Chunk<Sample>::PIXELS;
    const Chunk<Sample> above = walk.load(job, walk.frame, walk.row - 1);
    const Chunk<Sample> below = walk.load(job, walk.frame, walk.row + 1);
    const Sample *row =
        reinterpret_cast<const Sample *>(walk.frame + rows_in_bytes(walk.row, job.stride));
    const uint32_t before = row[walk.column > 0 ? -1 : 0], after = row[PIXELS];
#pragma unroll
    for (int i = 0; i < PIXELS; i++) {
        const uint32_t a = i == 0 ? before : walk.chunk.unmasked(max(i - 1, 0));
        const uint32_t b = i == PIXELS - 1 ? after : walk.chunk.unmasked(min(i + 1, PIXELS - 1));
        const uint32_t c = above.unmasked(i), d = below.unmasked(i);
        const uint32_t least = min(min(a, b), min(c, d));
        const uint32_t second = max(min(max(a, b), max(c, d)), max(min(a, b), min(c, d)));
        const uint32_t largest =
            min(max(max(a, b), max(c, d)),
                second + NEIGHBOUR_RANGES * (second - least) + NEIGHBOUR_SLACK);
        values[i] = walk.chunk.holds(i) ? min(max(walk.chunk.unmasked(i), least), largest) : 0;
    }
}

__device__ __forceinline__ void add_row(cell_sums &cell, const uint32_t *values, uint16_t y,
                                        uint32_t threshold)
{
    uint32_t w = 0, wx = 0;
#pragma unroll
    for (uint32_t x = 0; x < CELL_SIDE; x++) {
        w += values[x];
        wx += short_product(values[x], x);
        cell.wxx += short_product(values[x], x * x);
        cell.w += values[x] >= threshold ? 1U << SATURATED_SHIFT : 0;
    }
    cell.w += w;
    cell.wx += wx;
    cell.wy += w * y;
    cell.wyy += w * (uint16_t)(y * y);
    cell.wxy += wx * y;
}

} // namespace

template <typename Sample>
__global__ void __launch_bounds__(BLOCK_THREADS) sum_beam_cells(const kernel_job job)
{
    WarpWalk<Sample> walk(job, WARP_THREADS);
    if (!walk.has_tile)
        return;

    const uint32_t left = walk.tile.x, top = walk.tile.y / CELL_SIDE;
    LaneCells<Sample> lane = {{},
                              walk.template sums<uint8_t>(job),
                              TILE_CELL_COLUMNS(walk.tile),
                              (left + (uint32_t)walk.x) / CELL_SIDE - left / CELL_SIDE};
#pragma unroll 1
    for (uint32_t row = 0; row < TILE_CELL_ROWS; row++) /* Some may have no span. */
        lane.write(row);

    uint32_t row = 0;
    while (walk.next(job)) {
        if (walk.row / CELL_SIDE - top != row)
            lane.write(row);
        row = walk.row / CELL_SIDE - top;

        uint32_t values[Chunk<Sample>::PIXELS];
        load_clamped(job, walk, values);
#pragma unroll
        for (int i = 0; i < LaneCells<Sample>::COUNT; i++)
            add_row(lane.cells[i], values + i * CELL_SIDE, walk.row % CELL_SIDE,
                    walk.tile.threshold);
    }
    lane.write(row);
}

EXPORT_KERNEL(cuda_beam, sum_beam_cells)
