/* Which part of a frame a plan reads, and so has to be uploaded and corrected. */
#pragma once

#include "roi/plan.h"

/* From the other passes and the tasks, fills `row_is_read`, the correction pass and `host_tiles`.
 */
MUST_USE bool coverage_find(struct plan *plan, struct error *err);
