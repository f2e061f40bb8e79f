/* The [rule NAME] section. */
#pragma once

#include <limits.h>

#include "base/registry.h"
#include "roi/settings.h"
#include "wire/record.h"

enum { RULES_MOST = 1024 };

/* ROI.FIELD SIGN LIMIT */
struct condition {
    char section[CONFIG_NAME_BYTES + 1];
    char suffix[WIRE_SUFFIX_BYTES]; /* A cell's or a label's, with its point. */
    char field[WIRE_NAME_BYTES];    /* In lower case. */
    bool is_above, includes_limit;
    double limit;
    char text[160]; /* The whole of it, spaced in one way. */
};

struct clip_settings {
    bool is_wanted;
    uint32_t before, after;
    const char *folder; /* NULL when not given; see rule_clip_folder. */
    uint32_t quota_mb;
};

struct rule_settings {
    const struct config_section *section;
    const char *name;
    bool is_enabled;
    struct condition when;
    uint32_t for_frames;
    struct clip_settings clip;
};

extern const struct config_kind rule_config_kind;

MUST_USE bool rule_settings_read(const struct config_section *section,
                                 struct rule_settings *settings, struct error *err);

/* Refuses an ROI or a field that these ROIs do not have. Labels and plugins' fields need the plan.
 * `roi_names` has each of `rois`. */
MUST_USE bool rule_settings_check_names(const struct rule_settings *settings,
                                        const struct roi_settings *rois, size_t roi_count,
                                        const struct registry *roi_names, struct error *err);

/* Adds its folder to `folders`, and refuses a second quota for that of an earlier rule. */
MUST_USE bool rule_settings_claim(const struct rule_settings *settings, struct registry *folders,
                                  struct error *err);

void rule_clip_folder(const struct rule_settings *settings, char folder[PATH_MAX]);
