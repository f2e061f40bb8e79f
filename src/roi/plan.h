/* A plan is the ROIs compiled for one frame size: the tiles for the kernels, and the layout of
 * the record that their sums become.
 *
 * Threads:   immutable once made, so any thread may read it.
 * Ownership: names point into the configuration. A plan must outlive its results. */
#pragma once

#include "roi/correction.h"
#include "roi/settings.h"
#include "roi/tiling.h"
#include "wire/record.h"

enum { PLAN_MAX_ROIS = 65536, PLAN_MAX_MEASURES = 16 };

struct tile_range {
    uint32_t first, count;
};

/* One [roi NAME], whose ROIs follow each other in the plan and in the record. */
struct plan_section {
    struct roi_settings settings; /* With `range` and `full_scale` resolved. */
    uint32_t first_roi, roi_count;
    struct box box;
    bool has_short_arrays;                       /* Some of its ROIs' are shorter than others. */
    uint32_t measure_offsets[PLAN_MAX_MEASURES]; /* Within an ROI, by measure_at's index. */
};

struct plan_roi {
    const struct plan_section *section;
    uint32_t label; /* As its shape gave it. */
    struct box box;
    uint32_t pixel_count;
    uint32_t record_offset;
    uint16_t *column_counts; /* Pixels in each column of the box, if the columns pass runs. */
    struct tile_range tiles[PASS_COUNT];
};

struct plan {
    struct plane plane;
    struct correction correction;
    struct plan_section *sections;
    size_t section_count;
    struct plan_roi *rois;
    size_t roi_count, roi_capacity;
    struct tile_set passes[PASS_COUNT];
    bool *row_is_read; /* For each row of the frame. */
    size_t sums_bytes; /* What the kernels write for one frame. */
    struct wire_layout layout;
};

struct plan_request {
    uint32_t number;
    struct plane plane;
    uint32_t full_scale;
    const struct roi_settings *rois;
    size_t roi_count;
    struct correction correction; /* plan_compile takes it over, whatever the result. */
};

/* Warns about ROIs that reach past the frame, and refuses those outside it. */
MUST_USE struct plan *plan_compile(const struct plan_request *request, struct error *err);
void plan_destroy(struct plan *plan); /* Accepts NULL. */

/* Whether the pass reads the corrected frame in place of the ring's. */
bool plan_corrects_for(const struct plan *plan, enum pass pass);

/* For plans of the same settings: whether the files that those name gave the same too. */
bool plan_reads_the_same(const struct plan *first, const struct plan *second);
