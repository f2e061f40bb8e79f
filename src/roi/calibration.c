#include "roi/calibration.h"

#include "base/utf8.h"
#include "roi/shape.h"

#define PIXEL "px"
#define SQUARED "^2"

static bool parse_origin(const struct config_key *key, const char *text, void *field,
                         struct error *err)
{
    double values[2];
    if (!config_parse_reals(key, text, "x, y", values, COUNT_OF(values), err))
        return false;
    *(struct point *)field = (struct point){values[0], values[1]};
    return true;
}

static bool parse_unit(const struct config_key *key, const char *text, void *field,
                       struct error *err)
{
    size_t most = WIRE_UNIT_BYTES - sizeof SQUARED;
    if (strlen(text) > most || !utf8_is_one_line(text))
        return error_set_config(err, "takes up to %zu bytes of UTF-8, on one line", most);
    return config_parse_text(key, text, field, err);
}

static const struct config_key keys[] = {
    {
        .name = "pixel_size",
        KEY_REAL(struct calibration, pixel_size),
        .fallback = "1",
        .min = 1e-12,
        .max = 1e12,
        .help = "The side of a pixel, in the unit. Positions and widths are multiplied by it.",
    },
    {
        .name = "unit",
        CONFIG_FIELD(struct calibration, unit, const char *, parse_unit),
        .fallback = PIXEL,
        .help = "Any short text, such as mm.",
    },
    {
        .name = "origin",
        CONFIG_FIELD(struct calibration, origin, struct point, parse_origin),
        .fallback = "0, 0",
        .min = -SHAPE_MAX_COORDINATE,
        .max = SHAPE_MAX_COORDINATE,
        .help = "x, y, in pixels: where positions are 0.",
    },
};

const struct config_kind calibration_config_kind = {
    .name = "calibration",
    .keys = keys,
    .key_count = COUNT_OF(keys),
};

bool calibration_read(const struct config_section *section, struct calibration *calibration,
                      struct error *err)
{
    if (!config_bind(section, calibration, err))
        return false;
    if (calibration->pixel_size != 1 && !config_is_given(section, "unit"))
        config_warn(section, "pixel_size", "has no unit, so fields still say " PIXEL "; add one");
    if (calibration->pixel_size == 1 && calibration->origin.x == 0 && calibration->origin.y == 0 &&
        strcmp(calibration->unit, PIXEL) == 0)
        *calibration = (struct calibration){0};
    return true;
}

void calibration_set_unit(const struct calibration *calibration, struct wire_field *field)
{
    if (field->dimension == DIMENSION_NONE)
        return;
    char *end = stpcpy(field->unit, calibration->unit ? calibration->unit : PIXEL);
    if (field->dimension == DIMENSION_AREA)
        memcpy(end, SQUARED, sizeof SQUARED);
}
