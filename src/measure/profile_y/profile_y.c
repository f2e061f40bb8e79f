/* profile_y: the mean of each row. */
#include "measure/passes/passes.h"

static const struct wire_field fields[] = {{"profile_y", FIELD_REAL, {AXIS_HEIGHT}}};

static void derive(const struct reading *reading, void *out)
{
    rows_find_means(reading, 0, out);
}

const struct measure measure_profile_y = {
    .name = "profile_y",
    .passes = {{&rows_pass}},
    .fields = fields,
    .field_count = COUNT_OF(fields),
    .derive = derive,
};
