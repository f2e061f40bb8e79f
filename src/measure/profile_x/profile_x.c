/* profile_x: the mean of each column. */
#include <stdlib.h>

#include "measure/passes/passes.h"

static const struct wire_field fields[] = {{"profile_x", FIELD_REAL, {AXIS_WIDTH}}};

static void derive(const struct reading *reading, void *out)
{
    uint32_t sums[PLANE_MAX_SIDE];
    columns_merge(reading, 0, sums);
    const uint16_t *counts = reading->instance->state;
    double *means = out;
    for (size_t x = 0; x < reading->roi->box.width; x++)
        means[x] = counts[x] > 0 ? (double)sums[x] / counts[x] : NAN;
}

const struct measure measure_profile_x = {
    .name = "profile_x",
    .passes = {{&columns_pass}},
    .fields = fields,
    .field_count = COUNT_OF(fields),
    .derive = derive,
    .create = columns_count_pixels,
    .destroy = free,
};
