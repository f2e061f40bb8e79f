#include "measure/roi_section.h"

#include <math.h>
#include <stdlib.h>

#include "measure/table.h"
#include "roi/threshold/sums.h"

enum { MILLION = 1000000, MOST_MEASURES = 64 };

static bool parse_background(const struct config_key *key, const char *text, void *field,
                             struct error *err)
{
    struct background *background = field;
    const char *rest = text;
    *background = (struct background){0};
    if (slice_is(list_next(&rest), "border")) {
        int32_t width = 0;
        bool is_read = config_parse_wholes(&(struct config_key){.min = 1, .max = PLANE_MAX_SIDE},
                                           rest, "the border's width", &width, 1, err);
        background->border = (uint32_t)width;
        return is_read;
    }

    double level;
    if (!config_parse_real(key, text, &level, err))
        return error_add_context(err, "takes a number, or border N");
    int64_t denominator = level == floor(level) ? 1 : MILLION;
    background->level = (struct fraction){llround(level * (double)denominator), denominator};
    return true;
}

static bool parse_threshold(const struct config_key *key, const char *text, void *field,
                            struct error *err)
{
    struct threshold *threshold = field;
    size_t length = strlen(text);
    threshold->is_share = length > 0 && text[length - 1] == '%';
    if (!threshold->is_share)
        return config_parse_whole(key, text, &threshold->value, err);

    char number[80];
    struct slice digits = slice_trim((struct slice){text, length - 1});
    snprintf(number, sizeof number, "%.*s", (int)digits.length, digits.start);
    double percent;
    if (!config_parse_real(&(struct config_key){.max = 100}, number, &percent, err))
        return error_add_context(err, "in percent");
    threshold->value = (uint32_t)lround(percent * WHOLE_SHARE / 100);
    return true;
}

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
        .is_long = true,
        COORDINATES,
        .help = "x y, x y, x y, ... by the even-odd rule.",
    },
    {
        .name = "mask",
        KEY_SHAPE(mask_parse),
        .is_input_path = true,
        .help = "A picture of the frame's size, whose pixels belong unless they are 0.",
    },
    {
        .name = "labels",
        KEY_SHAPE(labels_parse),
        .is_input_path = true,
        .help = "A picture of the frame's size, in which each value N but 0 is the ROI NAME.N.",
    },
    {
        .name = "grid",
        CONFIG_FIELD(struct roi_settings, grid, struct config_size, parse_grid),
        .min = 1,
        .max = PLANE_MAX_SIDE,
        .help = "COLUMNSxROWS splits a rect into the ROIs NAME.ROW.COLUMN.",
    },
    {
        .name = "pupil",
        CONFIG_FIELD(struct roi_settings, pupil, struct pupil, pupil_parse),
        COORDINATES,
        .help = "cx, cy, radius[, inner radius]. A grid's cell whose centre is outside is null.",
    },
    {
        .name = "channel",
        KEY_WORD(struct roi_settings, channel),
        .fallback = "luma",
        .words = {.list = channel_names},
        .help =
            "luma, red, green or blue. Of a Bayer frame, the ROI holds only that colour's pixels.",
    },
    {
        .name = "measure",
        KEY_TEXT(struct roi_settings, measure_names),
        .fallback = "stats",
        .words = {.at = measure_name_at},
        .help = "What to measure in every frame. A plugin goes by the name of its section.",
    },
    {
        .name = "threshold",
        CONFIG_FIELD(struct roi_settings, threshold, struct threshold, parse_threshold),
        .fallback = "0",
        .max = UINT16_MAX,
        .help = "Pixels below this value take no part in the centroid, the slopes or the ridge. "
                "20% is that share of the way from the background to the ROI's largest value.",
    },
    {
        .name = "background",
        CONFIG_FIELD(struct roi_settings, background, struct background, parse_background),
        .max = UINT16_MAX,
        .help = "A level to subtract; or border N, the mean of a rect's outer N rows and columns.",
    },
    {
        .name = "range",
        CONFIG_FIELD(struct roi_settings, range, struct value_range, parse_range),
        .max = UINT16_MAX,
        .help =
            "low, high: the ends of the histogram and of rgba_line. By default 0 and full scale.",
    },
};

struct config_kind roi_config_kind = {
    .name = "roi",
    .is_named = true,
    .keys = keys,
    .key_count = COUNT_OF(keys),
};

__attribute__((constructor)) static void add_measurement_keys(void)
{
    static struct config_merged_keys merged;
    for (size_t i = 0; measure_at(i); i++)
        config_kind_extend(&roi_config_kind, &merged, &measure_at(i)->keys, NULL);
}

static void warn_of_no_effect(const struct roi_settings *settings, const char *key)
{
    config_warn(settings->section, key, "has no effect on what this ROI measures");
}

static void warn_if_unused(const struct roi_settings *settings, const char *key)
{
    for (size_t i = 0; i < settings->measurement_count; i++) {
        if (words_contain(settings->measurements[i].type->shared_keys, slice_of(key)))
            return;
    }
    warn_of_no_effect(settings, key);
}

/* The keys of a measurement that the ROI does not ask for must still be valid. */
static bool check_unused_keys(const struct roi_settings *settings, const struct config_table *table,
                              struct error *err)
{
    for (size_t i = 0; i < table->key_count; i++) {
        const struct config_key *key = &table->keys[i];
        const struct config_entry *entry = config_entry_of(settings->section, key->name);
        if (!entry || (key->fallback && slice_is(slice_of(entry->value), key->fallback)))
            continue;
        void *unused = config_bind_table(settings->section, table, err);
        if (!unused)
            return false;
        free(unused);
        warn_of_no_effect(settings, key->name);
    }
    return true;
}

/* The built-in ones first, in the order of their table, whatever the order of the words. */
static bool add_measurements(struct roi_settings *settings, const struct plugin_list *plugins,
                             struct error *err)
{
    const struct measure *types[MOST_MEASURES];
    const char *names[MOST_MEASURES + 1] = {0};
    size_t count = 0;
    for (; measure_at(count); count++)
        types[count] = measure_at(count);
    for (size_t i = 0; i < plugins->count; i++)
        types[count++] = plugins->measures[i];
    for (size_t i = 0; i < count; i++)
        names[i] = types[i]->name;

    bool is_wanted[MOST_MEASURES] = {0};
    const char *rest = settings->measure_names;
    struct slice word = list_next(&rest);
    do {
        uint32_t index;
        if (!words_choose(&(struct config_words){.list = names}, word, "value", &index, err))
            return config_blame(err, settings->section, "measure");
        is_wanted[index] = true;
    } while ((word = list_next(&rest)).length > 0);

    for (size_t i = 0; i < count; i++) {
        if (is_wanted[i] ? !roi_settings_add(settings, types[i], err)
                         : !check_unused_keys(settings, &types[i]->keys, err))
            return false;
    }
    return true;
}

bool roi_settings_read(const struct config_section *section, const struct plugin_list *plugins,
                       struct roi_settings *settings, struct error *err)
{
    *settings = (struct roi_settings){.section = section, .name = section->name};
    if (!config_bind(section, settings, err))
        return false;
    if (!settings->is_enabled)
        return true;
    if (!add_measurements(settings, plugins, err))
        return false;
    const struct shape_type *type = settings->shape.type;
    if (!type)
        return config_fail(err, section, NULL,
                           "has no shape; add rect = x, y, width, height, "
                           "or one of ellipse, ring, polygon, mask and labels");
    if (settings->background.border > 0 && strcmp(type->key, "rect") != 0)
        return config_fail(err, section, "background", "only a rect has a border; give a number");
    if (settings->grid.width > 0 && !grid_divide(&settings->shape, settings->grid, err))
        return config_blame(err, section, "grid");
    if (settings->pupil.radius > 0 && settings->grid.width == 0)
        return config_fail(err, section, "pupil",
                           "chooses among the cells of a grid; add grid = COLUMNSxROWS, or "
                           "measure an ellipse or a ring");
    if (type->check && !type->check(&settings->shape, err))
        return config_blame(err, section, type->key);

    if (settings->threshold.value > 0 || settings->threshold.is_share)
        warn_if_unused(settings, "threshold");
    if (settings->range.high > 0)
        warn_if_unused(settings, "range");
    if (background_is_given(&settings->background))
        warn_if_unused(settings, "background");
    return true;
}

bool roi_settings_imply(struct roi_settings *settings, struct error *err)
{
    *settings = (struct roi_settings){.name = "frame",
                                      .shape = rect_make(0, 0, PLANE_MAX_SIDE, PLANE_MAX_SIDE)};
    return config_bind_defaults(&roi_config_kind, settings, err) &&
           add_measurements(settings, &(struct plugin_list){0}, err);
}
