#include "roi/plan.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "roi/coverage.h"
#include "roi/layout.h"
#include "roi/measure.h"
#include "roi/spans.h"

/* At 8 bytes each, 1 GiB. That is tens of gigapixels a frame, and it keeps indices in 32 bits. */
#define MAX_SPANS ((size_t)1 << 27)
#define MAX_SUMS_BYTES (1024 * MIB)
/* Making all those takes seconds. So from here on, the rest of a plan is first only counted. */
#define SPANS_ON_TRUST (MAX_SPANS / 32)

/* What the ROIs so far take of each limit. */
struct usage {
    size_t rois, spans, record_bytes;
};

struct compiler {
    struct shape_sink sink;
    struct plan *plan;
    const struct roi_settings *settings;
    struct plan_section *section; /* NULL while it only counts. */
    uint32_t passes;              /* The section's, as bits. */
    const char *blamed_key;
    struct usage usage;
    struct span_list traced, good; /* An ROI with its bad pixels, and without. */
    struct span_list part;         /* What one pass reads of it. */
};

static bool refuse_size(struct error *err)
{
    return error_set_config(err, "with this one the ROIs pass the limit of 1 GiB for a plan; use "
                                 "fewer or smaller ones, or fewer bins");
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

static bool add_tiles(struct plan *plan, struct plan_roi *roi, enum pass pass,
                      const struct span_list *list, struct error *err)
{
    struct pass_type type = pass_type_for(pass, &roi->section->settings);
    struct tile_set *set = &plan->passes[pass];
    size_t first = set->tile_count;
    if (!tiling_add(set, list, &type, err))
        return false;
    roi->tiles[pass] = (struct tile_range){(uint32_t)first, (uint32_t)(set->tile_count - first)};

    for (struct tile *tile = set->tiles + first; tile < set->tiles + set->tile_count; tile++) {
        if (type.configure)
            type.configure(tile, &roi->section->settings);
        tile->sums_offset = (uint32_t)plan->sums_bytes;
        plan->sums_bytes += type.sums_bytes ? type.sums_bytes(tile) : type.fixed_bytes;
    }
    return plan->sums_bytes <= MAX_SUMS_BYTES || refuse_size(err);
}

static const struct span_list *pixels_for(struct compiler *compiler, enum pass pass,
                                          struct error *err)
{
    const struct plane *plane = &compiler->plan->plane;
    struct span_list *part = &compiler->part;
    if (pass_types[pass].reads_neighbours) {
        struct box inner = box_shrink((struct box){0, 0, plane->width, plane->height}, 1);
        return spans_inside(&compiler->good, inner, part, err) ? part : NULL;
    }
    if (pass != PASS_BORDER)
        return &compiler->good;

    struct box inner =
        box_shrink(tiling_box(&compiler->traced), compiler->settings->background.border);
    return spans_outside(&compiler->good, inner, part, err) &&
                   (part->count > 0 || error_set_config(err, "has only bad pixels in a border"))
               ? part
               : NULL;
}

/* `roi` is NULL while it only counts. */
static bool add_passes(struct compiler *compiler, struct plan_roi *roi, struct error *err)
{
    for (enum pass pass = 0; pass < PASS_COUNT; pass++) {
        if (!(compiler->passes & PASS_BIT(pass)))
            continue;
        const struct span_list *list = pixels_for(compiler, pass, err);
        if (!list)
            return false;
        if (list->count == 0)
            continue;
        compiler->usage.spans += tiling_count(list, &pass_types[pass]);
        if (compiler->usage.spans > MAX_SPANS)
            return refuse_size(err);
        if (roi && !add_tiles(compiler->plan, roi, pass, list, err))
            return false;
    }
    return true;
}

static bool add_roi(struct compiler *compiler, uint32_t label, struct box box, struct error *err)
{
    struct plan *plan = compiler->plan;
    struct plan_section *section = compiler->section;
    struct plan_roi *rois = memory_grow(plan->rois, &plan->roi_capacity, plan->roi_count + 1,
                                        sizeof *rois, "the ROIs", err);
    if (!rois)
        return false;
    plan->rois = rois;
    struct plan_roi *roi = &rois[plan->roi_count++];
    *roi = (struct plan_roi){.section = section, .label = label, .box = box};
    section->box = section->roi_count++ == 0 ? box : tiling_join(section->box, box);

    const struct span_list *good = &compiler->good;
    for (size_t i = 0; i < good->count; i++)
        roi->pixel_count += good->spans[i].length;
    return add_passes(compiler, roi, err) &&
           (!(compiler->passes & PASS_BIT(PASS_COLUMNS)) || count_columns(roi, good, err));
}

static bool find_good_pixels(struct compiler *compiler, uint32_t label, struct error *err)
{
    const struct plane *plane = &compiler->plan->plane;
    if (compiler->traced.count == 0)
        return error_set_config(err,
                                "has no pixel in the %ux%u frame; move it to x below %u and y "
                                "below %u, or make it larger",
                                plane->width, plane->height, plane->width, plane->height);
    if (!spans_without(&compiler->traced, compiler->plan->correction.is_bad, &compiler->good, err))
        return false;
    if (compiler->good.count > 0)
        return true;
    char suffix[WIRE_SUFFIX_BYTES];
    layout_name_roi(&compiler->settings->shape, label, suffix);
    return error_set_config(err, "%s%s has only pixels that [correction] finds bad",
                            compiler->settings->name, suffix);
}

static bool take_roi(struct shape_sink *sink, struct span_list *traced, uint32_t label,
                     struct error *err)
{
    struct compiler *compiler = (struct compiler *)sink;
    if (++compiler->usage.rois > PLAN_MAX_ROIS)
        return error_set_config(err, "with this the ROIs pass the limit of %d", PLAN_MAX_ROIS);
    if (!find_good_pixels(compiler, label, err))
        return false;

    struct box box = tiling_box(&compiler->good);
    compiler->usage.record_bytes += layout_roi_bytes(compiler->settings, box);
    if (!layout_check_bytes(compiler->usage.record_bytes, err)) {
        compiler->blamed_key = "measure";
        return false;
    }
    bool is_taken =
        compiler->section ? add_roi(compiler, label, box, err) : add_passes(compiler, NULL, err);
    traced->count = 0;
    return is_taken;
}

/* Into `section`, or with NULL only to count. */
static bool trace_section(struct compiler *compiler, const struct roi_settings *settings,
                          struct plan_section *section, struct error *err)
{
    const struct shape *shape = &settings->shape;
    const struct shape_type *type = shape->type;
    struct span_list *list = &compiler->traced;
    compiler->settings = settings;
    compiler->section = section;
    compiler->passes = measure_passes(settings);
    compiler->blamed_key = type->key;
    list->was_clipped = false;
    return (type->trace_each
                ? type->trace_each(shape, list, &compiler->sink, err)
                : type->trace(shape, list, err) && take_roi(&compiler->sink, list, 0, err)) ||
           config_blame(err, settings->section, compiler->blamed_key);
}

static bool count_sections(struct compiler *compiler, const struct plan_request *request,
                           size_t first, struct error *err)
{
    struct usage before = compiler->usage;
    for (size_t i = first; i < request->roi_count; i++) {
        if (!trace_section(compiler, &request->rois[i], NULL, err))
            return false;
    }
    compiler->usage = before;
    return true;
}

static void fit_to_frames(struct roi_settings *settings, const struct plan_request *request)
{
    settings->full_scale = request->full_scale;
    if (settings->range.high == 0)
        settings->range.high = request->full_scale;
    if (settings->threshold > request->full_scale && settings->section && !request->correction.dark)
        config_warn(settings->section, "threshold",
                    "is above the full scale of %u, so no pixel reaches it", request->full_scale);
}

static bool compile_section(struct compiler *compiler, const struct plan_request *request,
                            struct error *err)
{
    struct plan *plan = compiler->plan;
    size_t index = plan->section_count++;
    struct plan_section *section = &plan->sections[index];
    struct roi_settings *settings = &section->settings;
    *section = (struct plan_section){request->rois[index], (uint32_t)plan->roi_count};
    fit_to_frames(settings, request);
    if (!trace_section(compiler, settings, section, err))
        return false;

    struct box box = section->box;
    if (compiler->traced.was_clipped && settings->section)
        config_warn(settings->section, settings->shape.type->key,
                    "reaches past the %ux%u frame, and is clipped to %u, %u, %u, %u",
                    plan->plane.width, plan->plane.height, box.x, box.y, box.width, box.height);
    return true;
}

static bool compile_sections(struct plan *plan, const struct plan_request *request,
                             struct error *err)
{
    struct span_list empty = {.plane = &plan->plane};
    struct compiler compiler = {{take_roi}, plan, .traced = empty, .good = empty, .part = empty};
    bool is_compiled = true, is_counted = false;
    for (size_t i = 0; is_compiled && i < request->roi_count; i++) {
        if (!is_counted && compiler.usage.spans > SPANS_ON_TRUST)
            is_compiled = is_counted = count_sections(&compiler, request, i, err);
        is_compiled = is_compiled && compile_section(&compiler, request, err);
    }
    free(compiler.traced.spans);
    free(compiler.good.spans);
    free(compiler.part.spans);

    is_compiled = is_compiled && coverage_find(plan, err);
    for (enum pass pass = 0; is_compiled && pass < PASS_COUNT; pass++)
        is_compiled = tiling_finish(&plan->passes[pass], err);
    /* Focus alone, on the frame's edge, has no tile. The back ends need not expect that. */
    plan->sums_bytes = MAX(plan->sums_bytes, SUMS_ALIGNMENT);
    return is_compiled;
}

struct plan *plan_compile(const struct plan_request *request, struct error *err)
{
    struct correction correction = request->correction;
    struct plan *plan = memory_new(1, sizeof *plan, "the plan", err);
    if (!plan) {
        correction_free(&correction);
        return NULL;
    }
    plan->plane = request->plane;
    plan->correction = correction;
    plan->layout.number = request->number;

    plan->sections = memory_new(request->roi_count, sizeof *plan->sections, "the ROIs", err);
    if (!plan->sections || !compile_sections(plan, request, err) || !layout_build(plan, err)) {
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
    correction_free(&plan->correction);
    for (enum pass pass = 0; pass < PASS_COUNT; pass++)
        tiling_free(&plan->passes[pass]);
    for (size_t i = 0; i < plan->roi_count; i++)
        free(plan->rois[i].column_counts);
    free(plan->rois);
    free(plan->sections);
    free(plan->row_is_read);
    free(plan);
}

bool plan_corrects_for(const struct plan *plan, enum pass pass)
{
    return plan->correction.dark && !pass_types[pass].reads_raw;
}

static bool are_equal(const void *first, const void *second, size_t bytes)
{
    return first && second ? memcmp(first, second, bytes) == 0 : first == second;
}

bool plan_reads_the_same(const struct plan *first, const struct plan *second)
{
    size_t map_bytes = first->correction.plane.bytes;
    bool is_same = first->roi_count == second->roi_count &&
                   are_equal(first->correction.dark, second->correction.dark, map_bytes) &&
                   are_equal(first->correction.gain, second->correction.gain, 2 * map_bytes);
    for (size_t i = 0; is_same && i < first->roi_count; i++) {
        const struct plan_roi *a = &first->rois[i], *b = &second->rois[i];
        is_same = a->label == b->label && a->pixel_count == b->pixel_count &&
                  strcmp(a->section->settings.name, b->section->settings.name) == 0;
    }
    for (enum pass pass = 0; is_same && pass < PASS_COUNT; pass++) {
        const struct tile_set *a = &first->passes[pass], *b = &second->passes[pass];
        is_same = a->span_count == b->span_count &&
                  are_equal(a->spans, b->spans, a->span_count * sizeof *a->spans);
    }
    return is_same;
}
