/* Gives each tile of the moments pass to the kernel that is fastest on its shape. */
#include "roi/vector.h"
#include "measure/passes/moments/kernels.h"

/* With NEON's narrow vectors, a wide rectangle takes fewer instructions row by row. */
#ifdef __aarch64__
#define row_moments neon_moments
enum { WIDEST_BLOCK = 64 };
#else
#define row_moments avx2_moments
enum { WIDEST_BLOCK = TILE_COLUMNS };
#endif

void vector_moments(const struct cpu_frame *frame, const struct tile *tile,
                    const struct span *spans, void *sums)
{
    uint32_t rows = spans[tile->span_count - 1].y + 1U - tile->y;
    bool is_rectangle = tile->span_count == rows && tile->pixel_count == rows * tile->width;
    bool is_small = tile->width <= SMALL_TILE_COLUMNS && rows <= SMALL_TILE_ROWS;
    /* Bytes that would make two strips of words are faster as they are. */
    if (is_rectangle && is_small && (frame->plane->sample_bytes == 2 || tile->width <= LANES))
        vector_cell_moments(frame, tile, spans, sums);
    else if (is_rectangle && tile->width <= WIDEST_BLOCK)
        vector_block_moments(frame, tile, spans, sums);
    else if (is_small)
        vector_small_moments(frame, tile, spans, sums);
    else
        row_moments(frame, tile, spans, sums);
}
