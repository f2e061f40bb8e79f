/* Which part of a frame a plan reads, and so has to be uploaded and corrected. */
#pragma once

#include "roi/plan.h"

/* From the tiles of the other passes, fills `row_is_read` and makes those of PASS_CORRECT. */
MUST_USE bool coverage_find(struct plan *plan, struct error *err);
