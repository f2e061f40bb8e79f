/* fit_x and fit_y: a Gaussian on an offset, fitted to each profile. */
#include <stdlib.h>

#include "measure/fit/gaussian.h"
#include "measure/passes/passes.h"

/* In the order of a struct gaussian. */
#define FIELDS(prefix, position)                                                                   \
    {                                                                                              \
        {prefix "center", FIELD_REAL, .dimension = (position)},                                    \
            {prefix "sigma", FIELD_REAL, .dimension = DIMENSION_LENGTH},                           \
            {prefix "amplitude", FIELD_REAL}, {prefix "offset", FIELD_REAL},                       \
        {                                                                                          \
            prefix "rms", FIELD_REAL                                                               \
        }                                                                                          \
    }

static const struct wire_field x_fields[] = FIELDS("fit_x_", DIMENSION_X);
static const struct wire_field y_fields[] = FIELDS("fit_y_", DIMENSION_Y);

static void derive_x(const struct reading *reading, void *out)
{
    double profile[PLANE_MAX_SIDE + GAUSSIAN_SPARE];
    columns_find_means(reading, 0, profile);
    *(struct gaussian *)out = gaussian_fit(profile, reading->roi->box.width, reading->roi->box.x);
}

static void derive_y(const struct reading *reading, void *out)
{
    double profile[PLANE_MAX_SIDE + GAUSSIAN_SPARE];
    rows_find_means(reading, 0, profile);
    *(struct gaussian *)out = gaussian_fit(profile, reading->roi->box.height, reading->roi->box.y);
}

const struct measure measure_fit_x = {
    .name = "fit_x",
    .passes = {{&columns_pass}},
    .fields = x_fields,
    .field_count = COUNT_OF(x_fields),
    .derive = derive_x,
    .create = columns_count_pixels,
    .destroy = free,
};

const struct measure measure_fit_y = {
    .name = "fit_y",
    .passes = {{&rows_pass}},
    .fields = y_fields,
    .field_count = COUNT_OF(y_fields),
    .derive = derive_y,
};
