#include <string.h>

#include "roi/measure.h"

static const struct wire_field fields[] = {{"profile_y", FIELD_REAL, {AXIS_HEIGHT}}};

static void derive(const struct reading *reading, void *out)
{
    struct box box = reading->roi->box;
    struct {
        uint32_t sum, count;
    } rows[PLANE_MAX_SIDE];
    memset(rows, 0, box.height * sizeof rows[0]);

    struct tile_reading part;
    for (uint32_t i = 0; (part = tile_at(reading, PASS_ROWS, i)).tile; i++) {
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
    .passes = PASS_BIT(PASS_ROWS),
    .fields = fields,
    .field_count = COUNT_OF(fields),
    .derive = derive,
};
