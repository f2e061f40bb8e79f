/* The [roi NAME] section. */
#pragma once

#include "config/section.h"
#include "roi/background.h"
#include "roi/shape.h"

struct value_range {
    uint32_t low, high; /* `high` is 0 until it is given or the frame's full scale is known. */
};

struct roi_settings {
    const struct config_section *section; /* NULL for the implied ROI. */
    const char *name;
    bool is_enabled;
    struct shape shape;
    struct config_size grid;
    uint32_t measures; /* Bit N stands for measure_at(N). */
    uint32_t threshold, motion_threshold;
    struct background background;
    uint32_t bins;
    uint32_t full_scale; /* No key: the plan puts the frame's here. */
    struct value_range range;
    uint32_t colormap; /* enum colormap */
};

extern const struct config_kind roi_config_kind;

MUST_USE bool roi_settings_read(const struct config_section *section, struct roi_settings *settings,
                                struct error *err);

/* The ROI that is measured when there is no other: the whole frame, with `stats`. */
MUST_USE bool roi_settings_imply(struct roi_settings *settings, struct error *err);
