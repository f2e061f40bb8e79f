#include <string.h>

#include "measure/passes/row_avx2.h"

static inline void add_vector(__m256i columns[2], __m256i values)
{
    columns[0] =
        _mm256_add_epi32(columns[0], _mm256_cvtepu16_epi32(_mm256_castsi256_si128(values)));
    columns[1] =
        _mm256_add_epi32(columns[1], _mm256_cvtepu16_epi32(_mm256_extracti128_si256(values, 1)));
}

SPECIALISED void sum_columns(const struct cpu_frame *frame, const struct tile *tile,
                             const struct span *spans, void *sums, size_t sample_bytes)
{
    const uint8_t *pixels = frame->pixels;
    size_t stride = frame->plane->stride;
    __m256i columns[TILE_VECTORS][2];
    memset(columns, 0, tile_vector_count(tile) * sizeof columns[0]);
    size_t distance = prefetch_distance(tile, sample_bytes);

    for (const struct span *span = spans; span < spans + tile->span_count; span++) {
        struct row row = row_of(pixels, stride, tile->x, span, sample_bytes);
        row_look_ahead(&row, pixels, stride, span + distance, sample_bytes);
        if (row.has_head)
            add_vector(columns[row.first_whole - 1],
                       row_load(&row, row.first_whole - 1, sample_bytes) & row_head_mask(&row));
        for (size_t vector = row.first_whole; vector < row.end_whole; vector++)
            add_vector(columns[vector], row_load(&row, vector, sample_bytes));
        if (row.has_tail)
            add_vector(columns[row.end_whole],
                       row_load(&row, row.end_whole, sample_bytes) & row_tail_mask(&row));
    }
    memcpy(sums, columns, PADDED_SUMS(tile->width) * sizeof(uint32_t));
}

DEFINE_KERNEL(vector_columns, sum_columns)
