/* What an [roi NAME] section asks for. measure/roi_section.h reads it. */
#pragma once

#include "frame/channel.h"
#include "roi/measure.h"

struct fraction {
    int64_t numerator, denominator;
};

/* A number, or the mean of an ROI's border in each frame. All zeros is none. */
struct background {
    struct fraction level;
    uint32_t border; /* Its width. */
};

static inline bool background_is_given(const struct background *background)
{
    return background->level.denominator > 0 || background->border > 0;
}

struct value_range {
    uint32_t low, high; /* `high` is 0 until it is given or the frame's full scale is known. */
};

/* A value, or a share of the way from the background up to the ROI's largest value in each frame.
 */
struct threshold {
    uint32_t value;
    bool is_share; /* Then the value is in millionths. */
};

struct roi_settings {
    const struct config_section *section; /* NULL for the implied ROI. */
    const char *name;
    bool is_enabled;
    struct shape shape;
    struct config_size grid;
    struct pupil pupil;
    uint32_t channel;
    const char *measure_names;
    struct threshold threshold;
    struct background background;
    struct value_range range;
    /* No keys: the plan puts the frame's here. A value is saturated from `saturation` on. */
    uint32_t full_scale, saturation;

    struct measurement *measurements; /* In the order of their fields. Owned. */
    size_t measurement_count;
};

/* Appends a measurement, with its own keys from the section or else their defaults. */
MUST_USE bool roi_settings_add(struct roi_settings *settings, const struct measure *type,
                               struct error *err);

/* Free the copy whatever the result. */
MUST_USE bool roi_settings_copy(const struct roi_settings *from, struct roi_settings *copy,
                                struct error *err);
void roi_settings_free(struct roi_settings *settings);

/* Writes the fields of one of its measurements, and returns their count. A plugin has none until
 * a plan has created it, and then only in that plan's copy of the settings. */
size_t roi_settings_list_fields(const struct roi_settings *settings, size_t measurement,
                                struct wire_field fields[WIRE_MAX_FIELDS]);

/* The same for all its measurements. `is_complete` is false while a plugin's are not known. */
size_t roi_settings_list_all_fields(const struct roi_settings *settings,
                                    struct wire_field fields[WIRE_MAX_FIELDS], bool *is_complete);
