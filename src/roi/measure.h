/* Measurements: from an ROI's exact totals to its fields. This code serves every back end, which
 * is why they all give the same bytes. Each measurement is a file in measures/ and a row in
 * measure.c; docs/measurements.md defines the fields. */
#pragma once

#include <math.h>

#include "roi/plan.h"

/* A weight reaches 2^44 and a coordinate 2^14, so second moments pass 64 bits. */
__extension__ typedef __int128 wide_int;

/* The sums of all the tiles of one ROI, with coordinates counted from the corner of its box. */
struct roi_totals {
    int64_t sum, squares, min, max;
    int64_t area, w, wx, wy;
    wide_int wxx, wyy, wxy;
    const uint32_t *column_sums;
};

struct measure_field {
    const char *name;
    enum field_type type;
    uint32_t per_column; /* For an array: its elements for each column of the box. */
};

struct measure {
    const char *name;
    const char *keys; /* The [roi] keys that change it, space-separated. */
    enum pass pass;
    bool wants_centroid;
    const struct measure_field *fields;
    size_t field_count;
    /* Writes the fields in order, each aligned to 8 bytes. An array is filled up with nulls to the
     * section's widest ROI. Real-time. */
    void (*derive)(const struct plan_roi *roi, const struct roi_totals *totals, void *out);
};

extern const struct measure measure_stats, measure_centroid, measure_profile_x, measure_rgba_line;

/* The table, in the order of the fields in a record, to its end at NULL. */
const struct measure *measure_at(size_t index);

/* Turns one frame's sums into the fields of its record. Leaves the header, and the padding after
 * arrays, as they are. Real-time. */
void measure_frame(const struct plan *plan, const uint8_t *sums, struct record_header *record);

static inline double wide_to_double(wide_int value)
{
    /* The same result either way, but the general conversion is a slow library call. */
    return value == (int64_t)value ? (double)(int64_t)value : (double)value;
}
