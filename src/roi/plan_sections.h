/* The first step of compiling a plan: fits each section's settings to the source, and finds the
 * channel and the passes that it needs. */
#pragma once

#include "roi/plan.h"

/* plan_destroy frees what it makes, whatever the result. */
MUST_USE bool plan_add_sections(struct plan *plan, const struct plan_request *request,
                                struct error *err);
