/* The CPU kernels. roi/tile.h says what they write.
 *
 * scalar/ is the reference. avx2/ and neon/ have the passes that most jobs spend their time in,
 * each tuned to its instruction set. vector/ has the rest, written once for both. */
#pragma once

#include "frame/plane.h"
#include "roi/tile.h"

struct cpu_frame {
    const struct plane *plane;
    const uint8_t *pixels;
    const uint8_t *previous; /* The frame before; for the first, this one. */
    struct correction_maps maps;
    uint16_t *corrected;
};

/* `spans` are the tile's own, and `sums` is the place of its sums. */
typedef void cpu_kernel(const struct cpu_frame *frame, const struct tile *tile,
                        const struct span *spans, void *sums);

cpu_kernel scalar_correct, scalar_moments, scalar_area, scalar_peak, scalar_columns, scalar_rows,
    scalar_ridge, scalar_histogram, scalar_motion, scalar_focus, scalar_pixels;
cpu_kernel avx2_moments, avx2_columns;
cpu_kernel neon_moments, neon_columns;
cpu_kernel vector_correct, vector_area, vector_peak, vector_rows, vector_ridge, vector_motion,
    vector_focus, vector_pixels;

/* What the tuned moments kernels hand over to. */
enum { SMALL_TILE_COLUMNS = 16, SMALL_TILE_ROWS = 32 };
cpu_kernel vector_small_moments;

static inline bool tile_is_small(const struct tile *tile, const struct span *spans)
{
    return tile->width <= SMALL_TILE_COLUMNS &&
           spans[tile->span_count - 1].y - tile->y < SMALL_TILE_ROWS;
}

/* Kernels are written once and specialised by constant arguments. */
#define SPECIALISED static inline __attribute__((always_inline))

/* Defines the cpu_kernel `name`, with a copy of `body` for each sample size. */
#define DEFINE_KERNEL(name, body)                                                                  \
    void name(const struct cpu_frame *frame, const struct tile *tile, const struct span *spans,    \
              void *sums)                                                                          \
    {                                                                                              \
        if (frame->plane->sample_bytes == 2)                                                       \
            body(frame, tile, spans, sums, 2);                                                     \
        else                                                                                       \
            body(frame, tile, spans, sums, 1);                                                     \
    }
