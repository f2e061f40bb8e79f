/* The rows pass: a uint32_t sum for each span of a tile. */
#include "measure/passes/passes.h"

static void scalar_kernel(const struct cpu_frame *frame, const struct tile *tile,
                          const struct span *spans, void *sums)
{
    uint32_t *rows = memset(sums, 0, PADDED_SUMS(tile->span_count) * sizeof *rows);
    FOR_EACH_PIXEL (tile, spans)
        rows[span - spans] += pixel_at(frame, x, span->y);
}

static size_t count_sums_bytes(const struct tile *tile)
{
    return PADDED_SUMS(tile->span_count) * sizeof(uint32_t);
}

cpu_kernel vector_profile_y;
DECLARE_CUDA_KERNEL(cuda_profile_y);

const struct pass rows_pass = {
    .name = "profile_y",
    .tile_size = SHORT_TILES,
    .count_sums_bytes = count_sums_bytes,
    .scalar = scalar_kernel,
    .vector = VECTOR_KERNEL(vector_profile_y),
    .cuda = cuda_profile_y,
};

void rows_find_means(const struct reading *reading, size_t use, double *means)
{
    struct box box = reading->roi->box;
    struct {
        uint32_t sum, count;
    } rows[PLANE_MAX_SIDE];
    memset(rows, 0, box.height * sizeof rows[0]);

    FOR_EACH_TILE (part, reading, use) {
        const uint32_t *span_sums = part.sums;
        for (size_t j = 0; j < part.tile->span_count; j++) {
            rows[part.spans[j].y - box.y].sum += span_sums[j];
            rows[part.spans[j].y - box.y].count += part.spans[j].length;
        }
    }

    for (size_t y = 0; y < box.height; y++)
        means[y] = rows[y].count > 0 ? (double)rows[y].sum / rows[y].count : NAN;
}
