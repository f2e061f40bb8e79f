/* The [rule NAME] section. */
#pragma once

#include <limits.h>

#include "calc/expression.h"

enum { RULES_MOST = 1024 };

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
    const char *given_when, *given_clear_when;
    struct expression when, clear_when; /* The second is all zeros when not given. */
    uint32_t for_frames;
    struct clip_settings clip;
};

extern const struct config_kind rule_config_kind;

MUST_USE bool rule_settings_read(const struct config_section *section,
                                 struct rule_settings *settings, struct error *err);

/* The second step, when every section has its name. Free the settings whatever the result. */
MUST_USE bool rule_settings_parse(struct rule_settings *settings,
                                  const struct registry *section_names, struct error *err);
void rule_settings_free(struct rule_settings *settings);

bool rule_conditions_are_same(const struct rule_settings *first,
                              const struct rule_settings *second);

/* Adds its folder to `folders`, and refuses a second quota for that of an earlier rule. */
MUST_USE bool rule_settings_claim(const struct rule_settings *settings, struct registry *folders,
                                  struct error *err);

void rule_clip_folder(const struct rule_settings *settings, char folder[PATH_MAX]);
