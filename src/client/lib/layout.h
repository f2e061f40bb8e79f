/* A hello's description of the frames, after validation: every field lies inside the record and is
 * aligned, every shape fits its field, and every name is letters, digits, '_' and '-'. */
#pragma once

#include "base/error.h"
#include "client/lib/roicast.h"
#include "client/lib/scan.h"
#include "wire/record.h"

/* Each with its NUL. An ROI's name has its label, or its row and column, after its section's. */
enum { LAYOUT_NAME_BYTES = 41, LAYOUT_ROI_NAME_BYTES = 64 };

/* A unit has up to 31 bytes, and JSON may replace each invalid one with a character of three. */
enum { LAYOUT_UNIT_BYTES = 3 * WIRE_UNIT_BYTES };

struct layout_field {
    char name[LAYOUT_NAME_BYTES];
    char unit[LAYOUT_UNIT_BYTES]; /* Empty for none. It may hold any character. */
    enum roicast_type type;
    uint32_t offset, length;       /* `length` is that of the section's longest. */
    uint32_t shape[WIRE_MAX_AXES]; /* As in struct wire_field. */
};

struct layout_roi {
    char name[LAYOUT_ROI_NAME_BYTES];
    uint32_t offset;        /* In the record. */
    uint32_t width, height; /* Of its box; 0 where that is not known. */
    uint32_t first_field, field_count;
};

struct layout {
    uint32_t number, record_bytes;
    struct layout_roi *rois;
    struct layout_field *fields; /* The ROIs of a section share theirs. */
    const struct layout_roi **by_name;
    size_t roi_count, roi_capacity, field_count, field_capacity;
};

/* Fields of a dtype that is not known are left out. */
MUST_USE struct layout *layout_create(struct scan hello, struct error *err);
void layout_destroy(struct layout *layout); /* Accepts NULL. */

/* NULL if there is none. They accept NULL for `layout` and `roi`. */
const struct layout_roi *layout_find_roi(const struct layout *layout, const char *name);
const struct layout_field *layout_find_field(const struct layout *layout,
                                             const struct layout_roi *roi, const char *name);

/* The length of an axis in this ROI, or 0 after the last axis. */
uint32_t layout_axis(const struct layout_roi *roi, const struct layout_field *field, size_t axis);

/* The number of elements in this ROI, without the padding to the section's longest. */
uint32_t layout_length(const struct layout_roi *roi, const struct layout_field *field);

size_t layout_element_bytes(enum roicast_type type);
