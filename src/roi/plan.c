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
        tile->threshold = (uint16_t)roi->section->settings.threshold;
        tile->weighting = !wants_centroid        ? WEIGH_NONE
                          : tile->threshold == 0 ? WEIGH_ALL
                                                 : WEIGH_ABOVE_THRESHOLD;
        tile->sums_offset = (uint32_t)plan->sums_bytes;
        plan->sums_bytes += passes[pass].sums_bytes(tile);
    }
    if (set->span_count > MAX_SPANS || plan->sums_bytes > MAX_SUMS_BYTES)
        return error_set_config(
            err, "with this one the ROIs pass the limit of 1 GiB for a plan; use fewer "
                 "or smaller ones");
    return true;
}

static bool compile_roi(struct plan *plan, struct plan_roi *roi, struct span_list *list,
                        struct error *err)
{
    roi->box = tiling_box(list);
    for (size_t i = 0; i < list->count; i++) {
        roi->pixel_count += list->spans[i].length;
        plan->row_is_read[list->spans[i].y] = true;
    }

    bool is_needed[PASS_COUNT] = {false}, wants_centroid = false;
    for (size_t i = 0; measure_at(i); i++) {
        if (roi->section->settings.measures >> i & 1) {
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

struct section_sink {
    struct shape_sink base;
    struct plan *plan;
    struct plan_section *section;
};

static bool take_roi(struct shape_sink *base, struct span_list *list, uint32_t label,
                     struct error *err)
{
    struct plan *plan = ((struct section_sink *)base)->plan;
    struct plan_section *section = ((struct section_sink *)base)->section;
    if (list->count == 0)
        return error_set_config(err,
                                "has no pixel in the %ux%u frame; move it to x below %u and y "
                                "below %u, or make it larger",
                                plan->plane.width, plan->plane.height, plan->plane.width,
                                plan->plane.height);
    if (plan->roi_count == PLAN_MAX_ROIS)
        return error_set_config(err, "with this the ROIs pass the limit of %d", PLAN_MAX_ROIS);

    struct plan_roi *rois = memory_grow(plan->rois, &plan->roi_capacity, plan->roi_count + 1,
                                        sizeof *rois, "the ROIs", err);
    if (!rois)
        return false;
    plan->rois = rois;
    struct plan_roi *roi = &rois[plan->roi_count++];
    *roi = (struct plan_roi){.section = section, .label = label};
    if (!compile_roi(plan, roi, list, err))
        return false;

    section->box = section->roi_count++ == 0 ? roi->box : tiling_join(section->box, roi->box);
    section->widest = MAX(section->widest, roi->box.width);
    list->count = 0;
    return true;
}

static bool compile_section(struct plan *plan, struct plan_section *section, struct span_list *list,
                            struct error *err)
{
    const struct roi_settings *settings = &section->settings;
    const struct shape *shape = &settings->shape;
    const struct shape_type *type = shape->type;
    struct section_sink sink = {{take_roi}, plan, section};
    list->was_clipped = false;
    if (type->trace_each ? !type->trace_each(shape, list, &sink.base, err)
                         : !type->trace(shape, list, err) || !take_roi(&sink.base, list, 0, err))
        return config_blame(err, settings->section, type->key);

    struct box box = section->box;
    if (list->was_clipped && settings->section)
        config_warn(settings->section, type->key,
                    "reaches past the %ux%u frame, and is clipped to %u, %u, %u, %u",
                    plan->plane.width, plan->plane.height, box.x, box.y, box.width, box.height);
    return true;
}

static bool compile_sections(struct plan *plan, const struct plan_request *request,
                             struct error *err)
{
    struct span_list list = {.plane = &plan->plane};
    bool is_compiled = true;
    for (size_t i = 0; is_compiled && i < request->roi_count; i++) {
        struct plan_section *section = &plan->sections[plan->section_count++];
        *section = (struct plan_section){request->rois[i], (uint32_t)plan->roi_count};
        fit_to_full_scale(&section->settings, request->full_scale);
        is_compiled = compile_section(plan, section, &list, err);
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

    plan->sections = memory_new(request->roi_count, sizeof *plan->sections, "the ROIs", err);
    plan->row_is_read = memory_new(plan->plane.height, sizeof(bool), "the plan", err);
    if (!plan->sections || !plan->row_is_read || !compile_sections(plan, request, err) ||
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
    free(plan->sections);
    free(plan->row_is_read);
    free(plan);
}
