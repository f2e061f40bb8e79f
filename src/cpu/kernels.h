/* The CPU kernels: one for each pass and instruction set. roi/tile.h says what they write. */
#pragma once

#include "frame/plane.h"
#include "roi/tile.h"

/* `spans` are the tile's own, and `sums` is the place of its sums. */
typedef void cpu_kernel(const uint8_t *pixels, const struct plane *plane, const struct tile *tile,
                        const struct span *spans, void *sums);

cpu_kernel scalar_moments, scalar_columns;
cpu_kernel avx2_moments, avx2_columns;
cpu_kernel neon_moments, neon_columns;
