#include <string.h>

#include "roi/measure.h"

static const struct wire_field fields[] = {{"pixels", FIELD_WORDS, {AXIS_HEIGHT, AXIS_WIDTH}}};

static void derive(const struct reading *reading, void *out)
{
    struct box box = reading->roi->box;
    uint16_t *pixels = memset(out, 0, (size_t)box.width * box.height * sizeof *pixels);
    struct tile_reading part;
    for (uint32_t i = 0; (part = tile_at(reading, PASS_PIXELS, i)).tile; i++) {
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
    .passes = PASS_BIT(PASS_PIXELS),
    .fields = fields,
    .field_count = COUNT_OF(fields),
    .derive = derive,
};
