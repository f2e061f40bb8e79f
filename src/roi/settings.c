#include "roi/settings.h"

#include <string.h>

#include "frame/plane.h"
#include "roi/colormap.h"
#include "roi/measure.h"

enum { DEFAULT_BINS = 256 };

static const char *measure_name_at(size_t index)
{
    return measure_at(index) ? measure_at(index)->name : NULL;
}

static bool parse_range(const struct config_key *key, const char *text, void *field,
                        struct error *err)
{
    int32_t values[2];
    if (!config_parse_wholes(key, text, "low, high", values, COUNT_OF(values), err))
        return false;
    if (values[0] >= values[1])
        return error_set_config(err, "low (%d) must be less than high (%d)", values[0], values[1]);
    *(struct value_range *)field = (struct value_range){(uint32_t)values[0], (uint32_t)values[1]};
    return true;
}

static bool parse_grid(const struct config_key *key, const char *text, void *field,
                       struct error *err)
{
    return strpbrk(text, "xX\u00d7")
               ? config_parse_size(key, text, field, err)
               : error_set_config(err, "'%.60s' is not COLUMNSxROWS, such as 40x40", text);
}

#define KEY_SHAPE(parser)                                                                          \
    CONFIG_FIELD(struct roi_settings, shape, struct shape, parser), .is_shape = true
#define COORDINATES .min = -SHAPE_MAX_COORDINATE, .max = SHAPE_MAX_COORDINATE

static const struct config_key keys[] = {
    {
        .name = "enabled",
        KEY_BOOL(struct roi_settings, is_enabled),
        .fallback = "yes",
        .help = "With no, this section is left out.",
    },
    {
        .name = "rect",
        KEY_SHAPE(rect_parse),
        COORDINATES,
        .help = "x, y, width, height, in pixels from the top left corner.",
    },
    {
        .name = "ellipse",
        KEY_SHAPE(ellipse_parse),
        COORDINATES,
        .help = "cx, cy, rx, ry.",
    },
    {
        .name = "ring",
        KEY_SHAPE(ring_parse),
        COORDINATES,
        .help = "cx, cy, inner radius, outer radius.",
    },
    {
        .name = "polygon",
        KEY_SHAPE(polygon_parse),
        COORDINATES,
        .help = "x y, x y, x y, ... by the even-odd rule.",
    },
    {
        .name = "mask",
        KEY_SHAPE(mask_parse),
        .is_input_path = true,
        .help = "A PGM of the frame's size, whose pixels belong unless they are 0.",
    },
    {
        .name = "labels",
        KEY_SHAPE(labels_parse),
        .is_input_path = true,
        .help = "A PGM of the frame's size, in which each value N but 0 is the ROI NAME.N.",
    },
    {
        .name = "grid",
        CONFIG_FIELD(struct roi_settings, grid, struct config_size, parse_grid),
        .min = 1,
        .max = PLANE_MAX_SIDE,
        .help = "COLUMNSxROWS splits a rect into the ROIs NAME.ROW.COLUMN.",
    },
    {
        .name = "measure",
        KEY_WORDS(struct roi_settings, measures),
        .fallback = "stats",
        .words = {.at = measure_name_at},
        .help = "What to measure in every frame.",
    },
    {
        .name = "threshold",
        KEY_WHOLE(struct roi_settings, threshold),
        .fallback = "0",
        .max = UINT16_MAX,
        .help = "Pixels below this value take no part in the centroid or the ridge.",
    },
    {
        .name = "background",
        CONFIG_FIELD(struct roi_settings, background, struct background, background_parse),
        .max = UINT16_MAX,
        .help = "A level to subtract; or border N, the mean of a rect's outer N rows and columns.",
    },
    {
        .name = "motion_threshold",
        KEY_WHOLE(struct roi_settings, motion_threshold),
        .fallback = "0",
        .max = UINT16_MAX,
        .help = "A pixel has changed when it differs from the previous frame's by more than this.",
    },
    {
        .name = "bins",
        KEY_WHOLE(struct roi_settings, bins),
        .fallback = "256",
        .min = 1,
        .max = UINT16_MAX + 1,
        .help = "The number of the histogram's bins.",
    },
    {
        .name = "range",
        CONFIG_FIELD(struct roi_settings, range, struct value_range, parse_range),
        .max = UINT16_MAX,
        .help =
            "low, high: the ends of the histogram and of rgba_line. By default 0 and full scale.",
    },
    {
        .name = "colormap",
        KEY_WORD(struct roi_settings, colormap),
        .fallback = "gray",
        .words = {.list = (const char *const[]){"gray", "viridis", NULL}},
        .help = "The colours of rgba_line.",
    },
};

const struct config_kind roi_config_kind = {
    .name = "roi",
    .is_named = true,
    .keys = keys,
    .key_count = COUNT_OF(keys),
};

static void warn_if_unused(const struct roi_settings *settings, const char *key)
{
    for (size_t i = 0; measure_at(i); i++) {
        if (settings->measures >> i & 1 && words_contain(measure_at(i)->keys, slice_of(key)))
            return;
    }
    config_warn(settings->section, key, "has no effect on what this ROI measures");
}

bool roi_settings_read(const struct config_section *section, struct roi_settings *settings,
                       struct error *err)
{
    *settings = (struct roi_settings){.section = section, .name = section->name};
    if (!config_bind(section, settings, err))
        return false;
    if (!settings->is_enabled)
        return true;
    const struct shape_type *type = settings->shape.type;
    if (!type)
        return config_fail(err, section, NULL,
                           "has no shape; add rect = x, y, width, height, "
                           "or one of ellipse, ring, polygon, mask and labels");
    if (settings->background.border > 0 && strcmp(type->key, "rect") != 0)
        return config_fail(err, section, "background", "only a rect has a border; give a number");
    if (settings->grid.width > 0 && !grid_divide(&settings->shape, settings->grid, err))
        return config_blame(err, section, "grid");
    if (type->check && !type->check(&settings->shape, err))
        return config_blame(err, section, type->key);

    if (settings->threshold > 0)
        warn_if_unused(settings, "threshold");
    if (settings->range.high > 0)
        warn_if_unused(settings, "range");
    if (background_is_given(&settings->background))
        warn_if_unused(settings, "background");
    if (settings->motion_threshold > 0)
        warn_if_unused(settings, "motion_threshold");
    if (settings->bins != DEFAULT_BINS)
        warn_if_unused(settings, "bins");
    if (settings->colormap != COLORMAP_GRAY)
        warn_if_unused(settings, "colormap");
    return true;
}

bool roi_settings_imply(struct roi_settings *settings, struct error *err)
{
    *settings = (struct roi_settings){.name = "frame",
                                      .shape = rect_make(0, 0, PLANE_MAX_SIDE, PLANE_MAX_SIDE)};
    return config_bind_defaults(&roi_config_kind, settings, err);
}
