/* profile_y: the mean of each row. Its pass writes a uint32_t sum for each span. */
#include "measure/reading.h"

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

static const struct pass pass = {
    .name = "profile_y",
    .tile_size = SHORT_TILES,
    .count_sums_bytes = count_sums_bytes,
    .scalar = scalar_kernel,
    .vector = VECTOR_KERNEL(vector_profile_y),
    .cuda = cuda_profile_y,
};

static const struct wire_field fields[] = {{"profile_y", FIELD_REAL, {AXIS_HEIGHT}}};

static void derive(const struct reading *reading, void *out)
{
    struct box box = reading->roi->box;
    struct {
        uint32_t sum, count;
    } rows[PLANE_MAX_SIDE];
    memset(rows, 0, box.height * sizeof rows[0]);

    FOR_EACH_TILE (part, reading, 0) {
        const uint32_t *span_sums = part.sums;
        for (size_t j = 0; j < part.tile->span_count; j++) {
            rows[part.spans[j].y - box.y].sum += span_sums[j];
            rows[part.spans[j].y - box.y].count += part.spans[j].length;
        }
    }

    double *means = out;
    for (size_t y = 0; y < box.height; y++)
        means[y] = rows[y].count > 0 ? (double)rows[y].sum / rows[y].count : NAN;
}

const struct measure measure_profile_y = {
    .name = "profile_y",
    .passes = {{&pass}},
    .fields = fields,
    .field_count = COUNT_OF(fields),
    .derive = derive,
};
