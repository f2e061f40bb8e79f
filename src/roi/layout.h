/* Places each ROI's fields in the frame record. Part of compiling a plan. */
#pragma once

#include "roi/plan.h"

/* Fills `plan->layout` and the plan's offsets into the record. Call layout_free whatever the
 * result. */
MUST_USE bool layout_build(struct plan *plan, struct error *err);
void layout_free(struct wire_layout *layout);

/* The ROI, and the measurement, whose field is at this offset of the record. */
const struct plan_roi *layout_roi_at(const struct plan *plan, uint32_t offset);
const struct measure *layout_measure_at(const struct plan *plan, uint32_t offset);

/* The least that an ROI with this box takes of the record. It leaves out plugins' fields. */
size_t layout_roi_bytes(const struct roi_settings *settings, struct box box);
MUST_USE bool layout_check_bytes(size_t record_bytes, struct error *err);

/* What follows the section's name in that of one of its ROIs. */
void layout_name_roi(const struct shape *shape, uint32_t label, char suffix[WIRE_SUFFIX_BYTES]);
