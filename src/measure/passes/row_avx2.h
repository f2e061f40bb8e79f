/* Loads and masks for the AVX2 kernels. 8-bit pixels are widened as they are loaded. */
#pragma once

#include <immintrin.h>

#include "measure/passes/row.h"

SPECIALISED __m256i row_load(const struct row *row, size_t vector, size_t sample_bytes)
{
    const uint8_t *pixels = row_fetch(row, vector, sample_bytes);
    if (sample_bytes == 2)
        return _mm256_loadu_si256((const __m256i *)pixels);
    return _mm256_cvtepu8_epi16(_mm_loadu_si128((const __m128i *)pixels));
}

/* All ones in the first `count` lanes. */
static inline __m256i first_lanes(size_t count)
{
    static const int16_t ramp[2 * VECTOR_PIXELS] = {-1, -1, -1, -1, -1, -1, -1, -1,
                                                    -1, -1, -1, -1, -1, -1, -1, -1};
    return _mm256_loadu_si256((const __m256i *)(ramp + VECTOR_PIXELS - count));
}

static inline __m256i row_head_mask(const struct row *row)
{
    return _mm256_andnot_si256(first_lanes(row->begin % VECTOR_PIXELS),
                               first_lanes(row_head_end(row)));
}

static inline __m256i row_tail_mask(const struct row *row)
{
    return first_lanes(row->end % VECTOR_PIXELS);
}
