/* The [calc NAME] section. */
#pragma once

#include "calc/expression.h"
#include "roi/settings.h"

enum { CALC_MOST_KEYS = 4096 }; /* In all the sections. */

/* It points into itself, so it must stay where it was read. */
struct calc_settings {
    /* The section as rules and outputs see it: an ROI whose one measurement has its keys. */
    struct roi_settings roi;
    struct measurement measurement;
    struct measure measure;

    bool is_enabled;
    size_t count;
    struct wire_field *fields;      /* Each with its place among them. */
    struct expression *expressions; /* One for each field. */
};

extern const struct config_kind calc_config_kind;

/* The expressions are parsed in a second step, when every section has its name. Free the settings
 * whatever the result. */
MUST_USE bool calc_settings_read(const struct config_section *section,
                                 struct calc_settings *settings, struct error *err);
MUST_USE bool calc_settings_parse(struct calc_settings *settings,
                                  const struct registry *section_names, struct error *err);
void calc_settings_free(struct calc_settings *settings);

struct calc_list {
    struct calc_settings *sections;
    size_t count, key_count;
};

enum calc_likeness { CALC_OTHER_FIELDS, CALC_SAME_FIELDS, CALC_SAME_EXPRESSIONS };
enum calc_likeness calc_list_compare(const struct calc_list *first, const struct calc_list *second);
