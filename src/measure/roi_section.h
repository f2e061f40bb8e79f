/* Reads the [roi NAME] section, whose keys are the common ones and those of every measurement. */
#pragma once

#include "roi/settings.h"

enum { PLUGINS_MOST = 16 };

/* The measurements that a configuration adds to the built-in ones. All zeros is none. */
struct plugin_list {
    const struct measure *measures[PLUGINS_MOST];
    size_t count;
};

extern struct config_kind roi_config_kind;

/* Call roi_settings_free whatever the result of either. */
MUST_USE bool roi_settings_read(const struct config_section *section,
                                const struct plugin_list *plugins, struct roi_settings *settings,
                                struct error *err);

/* The ROI that is measured when there is no other: the whole frame, with `stats`. */
MUST_USE bool roi_settings_imply(struct roi_settings *settings, struct error *err);
