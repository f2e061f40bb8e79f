/* The CPU kernels. roi/tile.h says what they write.
 *
 * scalar/ is the reference. avx2/ and neon/ have the passes that most jobs spend their time in,
 * each tuned to its instruction set. vector/ has the rest, written once for both. */
#pragma once

#include "cpu/fetch.h"
#include "frame/plane.h"
#include "roi/tile.h"

struct cpu_frame {
    const struct plane *plane;
    const uint8_t *pixels;
    const uint8_t *previous; /* The frame before; for the first, this one. */
    struct correction_maps maps;
    uint16_t *corrected;
    struct fetch *fetch; /* For the moments kernels. The others fetch their own spans ahead. */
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

/* The moments pass has a kernel for rectangles and one for small tiles. vector_moments chooses, and
 * leaves the other tiles to avx2_moments or neon_moments. */
enum { SMALL_TILE_COLUMNS = 16, SMALL_TILE_ROWS = 32 };
cpu_kernel vector_moments, vector_block_moments, vector_small_moments;

/* Kernels are written once and specialised by constant arguments. */
#define SPECIALISED static inline __attribute__((always_inline))

SPECIALISED const uint8_t *span_pixels(const uint8_t *pixels, size_t stride,
                                       const struct span *span, size_t sample_bytes)
{
    return pixels + span->y * stride + span->x * sample_bytes;
}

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

/* The same, with a copy for each weighting too. */
#define DEFINE_WEIGHTED_KERNEL(name, body)                                                         \
    SPECIALISED void name##_of_size(const struct cpu_frame *frame, const struct tile *tile,        \
                                    const struct span *spans, void *sums, size_t sample_bytes)     \
    {                                                                                              \
        if (tile->weighting == WEIGH_NONE)                                                         \
            body(frame, tile, spans, sums, sample_bytes, WEIGH_NONE);                              \
        else if (tile->weighting == WEIGH_ALL)                                                     \
            body(frame, tile, spans, sums, sample_bytes, WEIGH_ALL);                               \
        else                                                                                       \
            body(frame, tile, spans, sums, sample_bytes, WEIGH_ABOVE_THRESHOLD);                   \
    }                                                                                              \
    DEFINE_KERNEL(name, name##_of_size)
