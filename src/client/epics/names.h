/* From roicast's names to those of PVs. docs/epics.md states the rule. */
#pragma once

#include "base/error.h"

enum { NAME_MOST_BYTES = 60, NAME_MOST_PREFIX_BYTES = 40 };

struct pv_name {
    char text[NAME_MOST_BYTES + 1];
};

/* A failure is an ERROR_USAGE. */
MUST_USE bool name_check_prefix(const char *prefix, struct error *err);

/* The PV's name for "ROI:FIELD" or the like. The prefix has been checked. */
struct pv_name name_map(const char *prefix, const char *name);
