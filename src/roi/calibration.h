/* The [calibration] section, which turns pixels into the user's unit. A measurement knows nothing
 * of it: it gives its fields a `dimension`, and writes them in pixels. */
#pragma once

#include "config/section.h"
#include "wire/record.h"

extern const struct config_kind calibration_config_kind;

/* Gives all zeros if the section changes nothing. The unit points into the configuration. */
MUST_USE bool calibration_read(const struct config_section *section,
                               struct calibration *calibration, struct error *err);

/* Sets the unit of a field that has a dimension. */
void calibration_set_unit(const struct calibration *calibration, struct wire_field *field);

/* What is subtracted from a value in pixels, and what it is then multiplied by. */
struct conversion {
    double zero, factor;
};

static inline struct conversion calibration_conversion(const struct calibration *calibration,
                                                       enum dimension dimension)
{
    double size = calibration->pixel_size;
    return (struct conversion){dimension == DIMENSION_X   ? calibration->origin.x
                               : dimension == DIMENSION_Y ? calibration->origin.y
                                                          : 0,
                               dimension == DIMENSION_AREA ? size * size : size};
}
