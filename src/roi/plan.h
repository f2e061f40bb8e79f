/* A plan is the ROIs compiled for one frame size: the tiles for the kernels, the plugins'
 * instances, and the layout of the record that their results become.
 *
 * Threads:   immutable once made, so any thread may read it. A plugin's state is changed only by
 *            the thread that submits batches.
 * Ownership: names and plugins point into the configuration. A plan must outlive its results. */
#pragma once

#include "roi/calibration.h"
#include "roi/correction/correction.h"
#include "roi/settings.h"

enum { PLAN_MAX_ROIS = 65536, PLAN_MAX_PASSES = 20 * CHANNEL_COUNT };

/* The passes that every plan starts with. The last two are there for each channel in turn. */
enum { PLAN_CORRECTION, PLAN_LEVELS, PLAN_THRESHOLD = PLAN_LEVELS + CHANNEL_COUNT };

/* The tiles of all the ROIs that need one pass on one channel. */
struct plan_pass {
    const struct pass *type;
    enum channel channel;
    struct tile_set set;
    /* ROI N has the tiles from entry N up to entry N + 1. Only valid for ROIs that need it. */
    uint32_t *first_tiles;
    size_t first_capacity;
};

/* One [roi NAME], whose ROIs follow each other in the plan and in the record. */
struct plan_section {
    struct roi_settings *settings;
    uint32_t first_roi, roi_count;
    struct box box;
    enum channel channel;  /* What is unpacked for it. For a Bayer frame that is the luma. */
    bool has_short_arrays; /* Some of its ROIs' are shorter than others. */
    bool reads_border;     /* One of its passes does. */
    bool finds_threshold;  /* It is in percent, and one of its passes takes it. */
};

struct plan_roi {
    const struct plan_section *section;
    uint32_t label; /* As its shape gave it. */
    struct box box;
    uint32_t pixel_count;
    uint32_t record_offset;
    struct instance *instances; /* One for each measurement, or NULL if none has `create`. */
};

/* A cell or label that is not measured keeps its place and its box in the record, and all its
 * fields are null. It has no tiles and no instances. */
static inline bool plan_roi_is_measured(const struct plan_roi *roi)
{
    return roi->pixel_count > 0;
}

/* One ROI's instance of a measurement that takes whole batches. */
struct plan_task {
    const struct measure *type;
    const struct instance *instance;
    struct box box;
    enum channel channel;
};

/* The tasks of each plugin stand together. */
struct task_list {
    struct plan_task *tasks;
    size_t count, capacity;
};

/* Where a plan will run, as far as plugins need to know. */
struct plan_target {
    uint32_t max_batch;
    void *cuda_stream; /* NULL on the CPU. */
};

/* What a plan reads of one channel. All zeros for a colour that no ROI has. */
struct plan_channel {
    /* What the passes and the GPU's tasks read: a flag for each row of the frame, and spans. */
    bool *row_is_read;
    struct span_list read_spans;
    struct tile_set host_tiles; /* Tiles of the correction pass that cover the host's tasks. */
};

struct plan {
    struct plane plane;
    struct plan_target target;
    struct correction correction;
    bool borrows_correction;
    struct calibration calibration;
    struct roi_settings *settings; /* Each section's, with `range` and `full_scale` resolved. */
    struct plan_section *sections;
    size_t section_count;
    struct plan_roi *rois;
    size_t roi_count, roi_capacity;

    struct plan_pass passes[PLAN_MAX_PASSES]; /* In running order. */
    size_t pass_count;
    struct task_list host_tasks, gpu_tasks;
    struct plan_channel channels[CHANNEL_COUNT];
    bool reads_colour;  /* Some section's `channel` is not the luma. */
    const char *mosaic; /* The `order` of a Bayer format, or NULL. */

    size_t sums_bytes;         /* What the passes and the GPU's tasks write for one frame. */
    size_t host_result_bytes;  /* What the host's tasks write. */
    struct wire_layout layout; /* Without a number. */
};

struct plan_request {
    struct plane plane;
    uint32_t full_scale;
    const struct roi_settings *rois;
    size_t roi_count;
    struct correction correction; /* plan_compile takes it over, whatever the result. */
    struct plan_target target;
    bool lends_correction; /* Then it stays the caller's, and must outlive the plan. */
    struct calibration calibration;
    const struct pixel_format *colour_format; /* As in a source_info. NULL for gray. */
    struct colorimetry colorimetry;
};

/* Warns about ROIs that reach past the frame, and refuses those outside it. */
MUST_USE struct plan *plan_compile(const struct plan_request *request, struct error *err);
void plan_destroy(struct plan *plan); /* Accepts NULL. */

/* The plane that a pass reads: the ring's, or the corrected one. NULL stands for the tasks. */
const struct plane *plan_plane_for(const struct plan *plan, const struct pass *pass);

/* For plans of the same settings: whether the files that those name gave the same too. */
bool plan_reads_the_same(const struct plan *first, const struct plan *second);
