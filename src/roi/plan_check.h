/* Tells the user where a section measures less than it asks for. */
#pragma once

#include "roi/plan.h"

/* For the plan's newest section. Warns of lost parts, and refuses one with nothing left. */
MUST_USE bool plan_check_section(const struct plan *plan, const struct plan_section *section,
                                 bool was_clipped, struct error *err);
