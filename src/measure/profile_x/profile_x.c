/* profile_x: the mean of each column. */
#include <stdlib.h>

#include "measure/passes/passes.h"

static const struct wire_field fields[] = {{"profile_x", FIELD_REAL, {AXIS_WIDTH}}};

static void derive(const struct reading *reading, void *out)
{
    columns_find_means(reading, 0, out);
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
