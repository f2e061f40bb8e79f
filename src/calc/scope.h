/* The sections that expressions and outputs can name, as far as the settings alone describe them.
 * That is enough to refuse most mistakes before a camera has been seen.
 *
 * Ownership: it points into the settings. */
#pragma once

#include "calc/settings.h"

struct scope {
    const struct roi_settings *sections; /* The ROIs, and after them the [calc] sections. */
    size_t count, roi_count;
    struct roi_settings *copies;
    struct registry names; /* Of `sections`, once scope_index has filled it. */
};

/* Close it whatever the result. */
MUST_USE bool scope_open(struct scope *scope, const struct roi_settings *rois, size_t roi_count,
                         const struct calc_list *calcs, struct error *err);
void scope_close(struct scope *scope);

/* Refuses a [calc] that has an ROI's name. */
MUST_USE bool scope_index(struct scope *scope, struct error *err);

/* After scope_index: refuses a section or a field that is not there, or not yet calculated. Labels
 * are checked with the plan, and plugins' fields only if these are a plan's ROIs. */
MUST_USE bool scope_check(const struct scope *scope, const struct expression *expression,
                          struct error *err);
