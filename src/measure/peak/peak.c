/* peak: where the largest value is, and how many pixels are saturated. */
#include "measure/passes/passes.h"
#include "measure/peak/sums.h"

enum { PEAK, SATURATION }; /* Its passes. */

static void scalar_kernel(const struct cpu_frame *frame, const struct tile *tile,
                          const struct span *spans, void *sums)
{
    uint32_t best = 0;
    FOR_EACH_PIXEL (tile, spans) {
        uint32_t key =
            PEAK_KEY(pixel_at(frame, x, span->y), x - tile->x, (uint32_t)span->y - tile->y);
        best = MAX(best, key);
    }
    *(struct tile_peak *)sums = (struct tile_peak){best};
}

cpu_kernel vector_peak;
DECLARE_CUDA_KERNEL(cuda_peak);

static const struct pass pass = {
    .name = "peak",
    .tile_size = SHORT_TILES,
    .sums_bytes = sizeof(struct tile_peak),
    .scalar = scalar_kernel,
    .vector = VECTOR_KERNEL(vector_peak),
    .cuda = cuda_peak,
};

static void use_saturation(struct tile *tile, const struct roi_settings *roi, const void *own)
{
    (void)own;
    tile->threshold = (uint16_t)roi->saturation;
}

struct peak {
    int64_t x, y, saturated;
};

static const struct wire_field fields[] = {{"peak_x", FIELD_INTEGER, .unit = "px"},
                                           {"peak_y", FIELD_INTEGER, .unit = "px"},
                                           {"saturated", FIELD_INTEGER}};

static void derive(const struct reading *reading, void *out)
{
    struct peak peak = {0};
    int64_t best = -1;
    FOR_EACH_TILE (part, reading, PEAK) {
        uint32_t key = ((const struct tile_peak *)part.sums)->key, place = ~key & 0xffff;
        int64_t x = part.tile->x + (place & 0xff), y = part.tile->y + (place >> 8);
        int64_t rank = ((int64_t)(key >> 16) << 32) + UINT32_MAX - (y << 16 | x);
        if (rank > best)
            peak = (struct peak){x, y};
        best = MAX(best, rank);
    }
    FOR_EACH_TILE (part, reading, SATURATION)
        peak.saturated += ((const struct tile_area *)part.sums)->n;
    *(struct peak *)out = peak;
}

const struct measure measure_peak = {
    .name = "peak",
    .passes = {[PEAK] = {&pass}, [SATURATION] = {&saturation_pass, .configure = use_saturation}},
    .fields = fields,
    .field_count = COUNT_OF(fields),
    .derive = derive,
};
