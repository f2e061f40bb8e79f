#include "roi/measure.h"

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
    struct tile_reading part;
    for (uint32_t i = 0; (part = tile_at(reading, PASS_PEAK, i)).tile; i++) {
        uint32_t key = ((const struct tile_peak *)part.sums)->key, place = ~key & 0xffff;
        int64_t x = part.tile->x + (place & 0xff), y = part.tile->y + (place >> 8);
        int64_t rank = ((int64_t)(key >> 16) << 32) + UINT32_MAX - (y << 16 | x);
        if (rank > best)
            peak = (struct peak){x, y};
        best = MAX(best, rank);
    }
    for (uint32_t i = 0; (part = tile_at(reading, PASS_SATURATION, i)).tile; i++)
        peak.saturated += ((const struct tile_area *)part.sums)->n;
    *(struct peak *)out = peak;
}

const struct measure measure_peak = {
    .name = "peak",
    .passes = PASS_BIT(PASS_PEAK) | PASS_BIT(PASS_SATURATION),
    .fields = fields,
    .field_count = COUNT_OF(fields),
    .derive = derive,
};
