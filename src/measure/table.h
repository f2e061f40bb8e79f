/* The built-in measurements. Each is a folder here and a row in table.c. */
#pragma once

#include "roi/measure.h"

/* In the order of their fields in a record, to the end at NULL. */
const struct measure *measure_at(size_t index);

/* Without regard to case. NULL if there is none. */
const struct measure *measure_named(const char *name);

/* The one that can have a field of this name, or NULL. */
const struct measure *measure_with_field(const char *name, const struct wire_field **field);
