/* pixels: the values themselves. */
#include "measure/pixels/sums.h"
#include "measure/reading.h"

static void scalar_kernel(const struct cpu_frame *frame, const struct tile *tile,
                          const struct span *spans, void *sums)
{
    uint16_t *pixels = memset(sums, 0, PADDED_PIXELS(tile->pixel_count) * sizeof *pixels);
    FOR_EACH_PIXEL (tile, spans)
        *pixels++ = pixel_at(frame, x, span->y);
}

static size_t count_sums_bytes(const struct tile *tile)
{
    return PADDED_PIXELS(tile->pixel_count) * sizeof(uint16_t);
}

cpu_kernel vector_pixels;
DECLARE_CUDA_KERNEL(cuda_pixels);

static const struct pass pass = {
    .name = "pixels",
    .tile_size = SHORT_TILES,
    .count_sums_bytes = count_sums_bytes,
    .scalar = scalar_kernel,
    .vector = VECTOR_KERNEL(vector_pixels),
    .cuda = cuda_pixels,
};

static const struct wire_field fields[] = {{"pixels", FIELD_WORDS, {AXIS_HEIGHT, AXIS_WIDTH}}};

static void derive(const struct reading *reading, void *out)
{
    struct box box = reading->roi->box;
    uint16_t *pixels = memset(out, 0, (size_t)box.width * box.height * sizeof *pixels);
    FOR_EACH_TILE (part, reading, 0) {
        const uint16_t *values = part.sums;
        for (size_t j = 0; j < part.tile->span_count; j++) {
            struct span span = part.spans[j];
            memcpy(pixels + (size_t)(span.y - box.y) * box.width + (span.x - box.x),
                   values + span.before, span.length * sizeof *pixels);
        }
    }
}

const struct measure measure_pixels = {
    .name = "pixels",
    .passes = {{&pass}},
    .fields = fields,
    .field_count = COUNT_OF(fields),
    .derive = derive,
};
