/* Gives each tile of the moments pass to the kernel that is fastest on its shape. */
#include "cpu/kernels.h"

#ifdef __aarch64__
#define ragged_moments neon_moments
#else
#define ragged_moments avx2_moments
#endif

void vector_moments(const struct cpu_frame *frame, const struct tile *tile,
                    const struct span *spans, void *sums)
{
    uint32_t rows = spans[tile->span_count - 1].y + 1U - tile->y;
    if (tile->span_count == rows && tile->pixel_count == rows * tile->width)
        vector_block_moments(frame, tile, spans, sums);
    else if (tile->width <= SMALL_TILE_COLUMNS && rows <= SMALL_TILE_ROWS)
        vector_small_moments(frame, tile, spans, sums);
    else
        ragged_moments(frame, tile, spans, sums);
}
