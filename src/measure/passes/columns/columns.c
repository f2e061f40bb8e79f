/* The columns pass: the sum of each column of a tile. */
#include "base/memory.h"
#include "measure/passes/columns/sums.h"
#include "measure/passes/passes.h"

static void scalar_kernel(const struct cpu_frame *frame, const struct tile *tile,
                          const struct span *spans, void *sums)
{
    uint32_t *columns = memset(sums, 0, PADDED_SUMS(tile->width) * sizeof *columns);
    FOR_EACH_PIXEL (tile, spans)
        columns[x - tile->x] += pixel_at(frame, x, span->y);
}

static size_t count_sums_bytes(const struct tile *tile)
{
    return PADDED_SUMS(tile->width) * sizeof(uint32_t);
}

cpu_kernel vector_columns;
DECLARE_CUDA_KERNEL(cuda_columns);

const struct pass columns_pass = {
    .name = "columns",
    .tile_size = {TILE_COLUMNS, COLUMNS_TILE_SPANS, COLUMNS_TILE_SPANS},
    .count_sums_bytes = count_sums_bytes,
    .scalar = scalar_kernel,
    .vector = VECTOR_KERNEL(vector_columns),
    .cuda = cuda_columns,
    .takes_blocks = true,
    .column_bytes = sizeof(uint32_t),
};

bool columns_count_pixels(const struct instance_request *request, struct instance *instance,
                          struct error *err)
{
    /* Steps up and down at the spans' ends, then a running sum. */
    struct box box = request->roi->box;
    const struct span_list *list = request->pixels;
    uint16_t *counts = memory_new(box.width + 1, sizeof *counts, "an ROI's columns", err);
    if (!counts)
        return false;
    for (size_t i = 0; i < list->count; i++) {
        counts[list->spans[i].x - box.x]++;
        counts[list->spans[i].x - box.x + list->spans[i].length]--;
    }
    for (size_t x = 1; x < box.width; x++)
        counts[x] = (uint16_t)(counts[x] + counts[x - 1]);
    instance->state = counts;
    return true;
}

void columns_merge(const struct reading *reading, size_t columns, uint32_t *sums)
{
    memset(sums, 0, reading->roi->box.width * sizeof *sums);
    FOR_EACH_TILE (part, reading, columns) {
        const uint32_t *tile_sums = part.sums;
        uint32_t *out = sums + part.dx;
        for (size_t x = 0; x < part.tile->width; x++)
            out[x] += tile_sums[x];
    }
}

void columns_find_means(const struct reading *reading, size_t use, double *means)
{
    uint32_t sums[PLANE_MAX_SIDE];
    columns_merge(reading, use, sums);
    const uint16_t *counts = reading->instance->state;
    for (size_t x = 0; x < reading->roi->box.width; x++)
        means[x] = counts[x] > 0 ? (double)sums[x] / counts[x] : NAN;
}
