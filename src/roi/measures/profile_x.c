#include "roi/measure.h"

static const struct wire_field fields[] = {{"profile_x", FIELD_REAL, {AXIS_WIDTH}}};

static void derive(const struct reading *reading, void *out)
{
    double *means = out;
    for (size_t x = 0; x < reading->roi->box.width; x++) {
        uint16_t count = reading->roi->column_counts[x];
        means[x] = count > 0 ? (double)reading->column_sums[x] / count : NAN;
    }
}

const struct measure measure_profile_x = {
    .name = "profile_x",
    .passes = PASS_BIT(PASS_COLUMNS),
    .fields = fields,
    .field_count = COUNT_OF(fields),
    .derive = derive,
};
