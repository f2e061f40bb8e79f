/* ROI settings for tests and benchmarks. Their memory lasts until the program ends, and a failure
 * ends it. */
#pragma once

#include "roi/plan.h"

/* `measures` is a list of names, or NULL for every built-in measurement. */
struct roi_settings roi_make(struct shape shape, const char *measures);

/* Sets a key of one of the ROI's measurements that takes a whole number, if it has that one. */
void roi_set(const struct roi_settings *roi, const char *key, uint32_t value);

/* NULL if no ROI of the plan needs it. */
const struct plan_pass *plan_pass_named(const struct plan *plan, const char *name);
