#include "roi/measure.h"

struct motion {
    int64_t changed;
    double mean_change;
};

static const struct wire_field fields[] = {{"changed", FIELD_INTEGER}, {"mean_change", FIELD_REAL}};

static void derive(const struct reading *reading, void *out)
{
    int64_t changed = 0, sum = 0;
    struct tile_reading part;
    for (uint32_t i = 0; (part = tile_at(reading, PASS_MOTION, i)).tile; i++) {
        const struct tile_motion *tile = part.sums;
        changed += tile->changed;
        sum += tile->sum;
    }
    *(struct motion *)out = reading->has_previous
                                ? (struct motion){changed, (double)sum / reading->roi->pixel_count}
                                : (struct motion){WIRE_NULL_INTEGER, NAN};
}

const struct measure measure_motion = {
    .name = "motion",
    .keys = "motion_threshold",
    .passes = PASS_BIT(PASS_MOTION),
    .fields = fields,
    .field_count = COUNT_OF(fields),
    .derive = derive,
};
