/* focus: the variance of the Laplacian. */
#include "measure/focus/sums.h"
#include "measure/reading.h"

static void scalar_kernel(const struct cpu_frame *frame, const struct tile *tile,
                          const struct span *spans, void *sums)
{
    struct tile_focus focus = {0};
    FOR_EACH_PIXEL (tile, spans) {
        size_t y = span->y;
        int64_t laplacian = pixel_at(frame, x - 1, y) + pixel_at(frame, x + 1, y) +
                            pixel_at(frame, x, y - 1) + pixel_at(frame, x, y + 1) -
                            4 * pixel_at(frame, x, y);
        focus.sum += laplacian;
        focus.squares += (uint64_t)(laplacian * laplacian);
    }
    *(struct tile_focus *)sums = focus;
}

cpu_kernel vector_focus;
DECLARE_CUDA_KERNEL(cuda_focus);

static const struct pass pass = {
    .name = "focus",
    .tile_size = SHORT_TILES,
    .sums_bytes = sizeof(struct tile_focus),
    .reads_neighbours = true,
    .scalar = scalar_kernel,
    .vector = VECTOR_KERNEL(vector_focus),
    .cuda = cuda_focus,
};

static const struct wire_field fields[] = {{"focus", FIELD_REAL}};

static void derive(const struct reading *reading, void *out)
{
    int64_t count = 0, sum = 0;
    wide_int squares = 0;
    FOR_EACH_TILE (part, reading, 0) {
        const struct tile_focus *tile = part.sums;
        count += part.tile->pixel_count;
        sum += tile->sum;
        squares += tile->squares;
    }
    *(double *)out = count > 0 ? spread_of(squares, sum, count) / (double)(count * count) : NAN;
}

const struct measure measure_focus = {
    .name = "focus",
    .passes = {{&pass}},
    .fields = fields,
    .field_count = COUNT_OF(fields),
    .derive = derive,
};
