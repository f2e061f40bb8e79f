#include <string.h>

#include "roi/measure.h"

static const struct wire_field fields[] = {
    {"histogram", FIELD_INTEGER, {1}}, {"below", FIELD_INTEGER}, {"above", FIELD_INTEGER}};

static void derive(const struct reading *reading, void *out)
{
    size_t bins = reading->roi->section->settings.bins;
    int64_t *counts = memset(out, 0, (bins + 2) * sizeof *counts);
    struct tile_reading part;
    for (uint32_t i = 0; (part = tile_at(reading, PASS_HISTOGRAM, i)).tile; i++) {
        const uint32_t *tile = part.sums;
        for (size_t bin = 0; bin < bins; bin++)
            counts[bin] += tile[bin + 1];
        counts[bins] += tile[0];
        counts[bins + 1] += tile[bins + 1];
    }
}

const struct measure measure_histogram = {
    .name = "histogram",
    .keys = "range bins",
    .passes = PASS_BIT(PASS_HISTOGRAM),
    .fields = fields,
    .field_count = COUNT_OF(fields),
    .derive = derive,
};
