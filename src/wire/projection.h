/* A part of a layout, packed into a smaller record. */
#pragma once

#include "base/error.h"
#include "wire/record.h"

struct projection;

struct projection_choice {
    bool (*keeps_section)(const void *context, const char *name);
    bool (*keeps_field)(const void *context, const char *name);
    const void *context;
    bool has_short_floats; /* For the binary encoding only. */
};

/* A section that keeps no field is left out. `whole` must outlive the projection. */
MUST_USE struct projection *projection_create(const struct wire_layout *whole,
                                              const struct projection_choice *choice,
                                              struct error *err);
void projection_destroy(struct projection *projection); /* Accepts NULL. */

const struct wire_layout *projection_layout(const struct projection *projection);

/* For each field that it copies, sets the flag of its place in the whole record. There is a flag
 * for each FIELD_ALIGNMENT bytes. */
void projection_mark_fields(const struct projection *projection, bool *is_read);

/* The result lasts until the next call. */
const struct record_header *projection_apply(struct projection *projection,
                                             const struct record_header *whole);
