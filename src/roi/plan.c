#include "roi/plan.h"

#include <stdlib.h>

#include "base/memory.h"
#include "roi/layout.h"
#include "roi/measure.h"

/* At 8 bytes each, 1 GiB. That is hundreds of gigapixels a frame, and it keeps indices in 32 bits.
 */
#define MAX_SPANS ((size_t)1 << 27)
#define MAX_SUMS_BYTES (1024 * MIB)

static size_t moments_bytes(const struct tile *tile)
{
    (void)tile;
    return sizeof(struct tile_moments);
}

static size_t columns_bytes(const struct tile *tile)
{
    return COLUMN_SUMS_COUNT(tile->width) * sizeof(uint32_t);
}

static const struct {
    uint32_t max_spans;
    size_t (*sums_bytes)(const struct tile *tile);
} passes[PASS_COUNT] = {
    [PASS_MOMENTS] = {MOMENTS_TILE_SPANS, moments_bytes},
    [PASS_COLUMNS] = {COLUMNS_TILE_SPANS, columns_bytes},
};

static bool trace_shape(const struct roi_settings *settings, struct span_list *list,
                        struct error *err)
{
    const struct shape_type *type = settings->shape.type;
    const struct plane *plane = list->plane;
    list->count = 0;
    list->was_clipped = false;
    if (!type->trace(&settings->shape, list, err))
        return config_blame(err, settings->section, type->key);

    if (list->count == 0)
        return config_fail(err, settings->section, type->key,
                           "has no pixel in the %ux%u frame; move it to x below %u and y below %u",
                           plane->width, plane->height, plane->width, plane->height);
    if (list->was_clipped && settings->section) {
        struct box box = tiling_box(list);
        config_warn(settings->section, type->key,
                    "reaches past the %ux%u frame, and is clipped to %u, %u, %u, %u", plane->width,
                    plane->height, box.x, box.y, box.width, box.height);
    }
    return true;
}

static bool count_columns(struct plan_roi *roi, const struct span_list *list, struct error *err)
{
    /* Steps up and down at the spans' ends, then a running sum. */
    uint16_t *counts = memory_new(roi->box.width + 1, sizeof *counts, "an ROI's columns", err);
    if (!counts)
        return false;
    for (size_t i = 0; i < list->count; i++) {
        counts[list->spans[i].x - roi->box.x]++;
        counts[list->spans[i].x - roi->box.x + list->spans[i].length]--;
    }
    for (size_t x = 1; x < roi->box.width; x++)
        counts[x] = (uint16_t)(counts[x] + counts[x - 1]);
    roi->column_counts = counts;
    return true;
}

static bool add_tiles(struct plan *plan, struct plan_roi *roi, enum pass pass, bool wants_centroid,
                      const struct span_list *list, struct error *err)
{
    struct tile_set *set = &plan->passes[pass];
    size_t first = set->tile_count;
    if (!tiling_add(set, list, passes[pass].max_spans, err))
        return false;
    roi->tiles[pass] = (struct tile_range){(uint32_t)first, (uint32_t)(set->tile_count - first)};

    for (struct tile *tile = set->tiles + first; tile < set->tiles + set->tile_count; tile++) {
        tile->threshold = (uint16_t)roi->settings.threshold;
        tile->weighting = !wants_centroid        ? WEIGH_NONE
                          : tile->threshold == 0 ? WEIGH_ALL
                                                 : WEIGH_ABOVE_THRESHOLD;
        tile->sums_offset = (uint32_t)plan->sums_bytes;
        plan->sums_bytes += passes[pass].sums_bytes(tile);
    }
    if (set->span_count > MAX_SPANS || plan->sums_bytes > MAX_SUMS_BYTES)
        return config_fail(err, roi->settings.section, NULL,
                           "with this one the ROIs pass the limit of 1 GiB for a plan; use fewer "
                           "or smaller ones");
    return true;
}

static bool compile_roi(struct plan *plan, struct plan_roi *roi, struct span_list *list,
                        struct error *err)
{
    if (!trace_shape(&roi->settings, list, err))
        return false;
    roi->box = tiling_box(list);
    for (size_t i = 0; i < list->count; i++) {
        roi->pixel_count += list->spans[i].length;
        plan->row_is_read[list->spans[i].y] = true;
    }

    bool is_needed[PASS_COUNT] = {false}, wants_centroid = false;
    for (size_t i = 0; measure_at(i); i++) {
        if (roi->settings.measures >> i & 1) {
            is_needed[measure_at(i)->pass] = true;
            wants_centroid = wants_centroid || measure_at(i)->wants_centroid;
        }
    }
    for (enum pass pass = 0; pass < PASS_COUNT; pass++) {
        if (is_needed[pass] && !add_tiles(plan, roi, pass, wants_centroid, list, err))
            return false;
    }
    return !is_needed[PASS_COLUMNS] || count_columns(roi, list, err);
}

static void fit_to_full_scale(struct roi_settings *settings, uint32_t full_scale)
{
    if (settings->range.high == 0)
        settings->range.high = full_scale;
    if (settings->threshold > full_scale && settings->section)
        config_warn(settings->section, "threshold",
                    "is above the full scale of %u, so no pixel reaches it", full_scale);
}

static bool compile_rois(struct plan *plan, const struct plan_request *request, struct error *err)
{
    struct span_list list = {.plane = &plan->plane};
    bool is_compiled = true;
    for (size_t i = 0; is_compiled && i < request->roi_count; i++) {
        struct plan_roi *roi = &plan->rois[plan->roi_count++];
        roi->settings = request->rois[i];
        fit_to_full_scale(&roi->settings, request->full_scale);
        is_compiled = compile_roi(plan, roi, &list, err);
    }
    free(list.spans);

    for (enum pass pass = 0; is_compiled && pass < PASS_COUNT; pass++)
        is_compiled = tiling_finish(&plan->passes[pass], err);
    return is_compiled;
}

struct plan *plan_compile(const struct plan_request *request, struct error *err)
{
    struct plan *plan = memory_new(1, sizeof *plan, "the plan", err);
    if (!plan)
        return NULL;
    plan->plane = request->plane;
    plan->layout.number = request->number;

    plan->rois = memory_new(request->roi_count, sizeof *plan->rois, "the ROIs", err);
    plan->row_is_read = memory_new(plan->plane.height, sizeof(bool), "the plan", err);
    if (!plan->rois || !plan->row_is_read || !compile_rois(plan, request, err) ||
        !layout_build(plan, err)) {
        plan_destroy(plan);
        return NULL;
    }
    return plan;
}

void plan_destroy(struct plan *plan)
{
    if (!plan)
        return;
    layout_free(&plan->layout);
    for (enum pass pass = 0; pass < PASS_COUNT; pass++)
        tiling_free(&plan->passes[pass]);
    for (size_t i = 0; i < plan->roi_count; i++)
        free(plan->rois[i].column_counts);
    free(plan->rois);
    free(plan->row_is_read);
    free(plan);
}
