#include "measure/passes/row_neon.h"

SPECIALISED void sum_columns(const struct cpu_frame *frame, const struct tile *tile,
                             const struct span *spans, uint32_t *sums, size_t sample_bytes)
{
    const uint8_t *pixels = frame->pixels;
    size_t stride = frame->plane->stride;
    union column_sums columns;
    columns_clear(&columns, tile, sample_bytes);
    size_t distance = prefetch_distance(tile, sample_bytes), left = tile->x;

    for (const struct span *span = spans, *end = spans + tile->span_count; span < end; span++) {
        struct row row = row_of(pixels, stride, left, span, sample_bytes);
        row_look_ahead(&row, pixels, stride, span + distance, sample_bytes);
        if (row.has_head)
            columns_add(&columns, row.first_whole - 1,
                        vector_and(row_load(&row, row.first_whole - 1, sample_bytes),
                                   row_head_mask(&row, sample_bytes)),
                        sample_bytes);
        for (size_t vector = row.first_whole; vector < row.end_whole; vector++)
            columns_add(&columns, vector, row_load(&row, vector, sample_bytes), sample_bytes);
        if (row.has_tail)
            columns_add(&columns, row.end_whole,
                        vector_and(row_load(&row, row.end_whole, sample_bytes),
                                   row_tail_mask(&row, sample_bytes)),
                        sample_bytes);
    }
    for (size_t x = 0, width = tile->width; x < width; x += 4)
        vst1q_u32(sums + x, columns_at(&columns, x, sample_bytes));
}

DEFINE_KERNEL(vector_columns, sum_columns)
