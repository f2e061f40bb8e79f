#include "roi/plan.h"

#include <stdlib.h>

#include "base/memory.h"
#include "roi/coverage.h"
#include "roi/layout.h"
#include "roi/plan_check.h"
#include "roi/plan_sections.h"
#include "roi/threshold/threshold.h"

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
    struct plan_section *section;
    bool only_counts;
    const char *blamed_key;
    struct usage usage;
    struct span_list traced, good; /* An ROI with its bad pixels, and without. */
    struct span_list part;         /* What one pass reads of it. */
    uint32_t threshold_offset;     /* For its tiles. */
};

static bool refuse_size(struct error *err)
{
    return error_set_config(err, "with this one the ROIs pass the limit of 1 GiB for a plan; use "
                                 "fewer or smaller ones, or fewer bins");
}

static bool find_border(struct compiler *compiler, struct error *err)
{
    struct box inner =
        box_shrink(tiling_box(&compiler->traced), compiler->section->settings->background.border);
    return spans_outside(&compiler->good, inner, &compiler->part, err);
}

static const struct span_list *pixels_for(struct compiler *compiler, const struct pass *pass,
                                          struct error *err)
{
    const struct plane *plane = &compiler->plan->plane;
    struct span_list *part = &compiler->part;
    if (pass->reads_neighbours) {
        struct box inner = box_shrink((struct box){0, 0, plane->width, plane->height}, 1);
        return spans_inside(&compiler->good, inner, part, err) ? part : NULL;
    }
    if (!pass->reads_border)
        return &compiler->good;
    return find_border(compiler, err) ? part : NULL;
}

static bool count_spans(struct compiler *compiler, const struct span_list *list,
                        struct tile_size size, struct error *err)
{
    compiler->usage.spans += list && list->count > 0 ? tiling_count(list, size) : 0;
    return compiler->usage.spans <= MAX_SPANS || refuse_size(err);
}

static bool add_threshold(struct compiler *compiler, struct error *err)
{
    const struct span_list *border = compiler->section->reads_border ? &compiler->part : NULL;
    return (!border || find_border(compiler, err)) &&
           count_spans(compiler, &compiler->good, levels_pass.tile_size, err) &&
           count_spans(compiler, border, levels_pass.tile_size, err) &&
           (compiler->only_counts ||
            (compiler->threshold_offset =
                 threshold_add(compiler->plan, compiler->section, &compiler->good, border, err)));
}

/* Gives the newest ROI its tiles in a pass. */
static bool add_tiles(struct compiler *compiler, struct plan_pass *pass, struct tile_size size,
                      struct error *err)
{
    const struct span_list *list = pixels_for(compiler, pass->type, err);
    if (!list || !count_spans(compiler, list, size, err))
        return false;
    if (compiler->only_counts)
        return true;

    size_t roi = compiler->plan->roi_count - 1;
    uint32_t *first_tiles = memory_grow(pass->first_tiles, &pass->first_capacity, roi + 2,
                                        sizeof *first_tiles, "the ROIs' tiles", err);
    if (!first_tiles)
        return false;
    pass->first_tiles = first_tiles;
    first_tiles[roi] = (uint32_t)pass->set.tile_count;
    bool is_added = list->count == 0 || tiling_add(&pass->set, list, size, err);
    first_tiles[roi + 1] = (uint32_t)pass->set.tile_count;
    return is_added;
}

/* Only the first of the ROI's measurements that uses a pass makes its tiles. */
static bool use_pass(struct compiler *compiler, const struct measurement *measurement, size_t index,
                     bool is_first, struct error *err)
{
    struct plan *plan = compiler->plan;
    struct plan_pass *pass = measurement->passes[index];
    const struct pass *type = pass->type;
    const struct pass_use *use = &measurement->type->passes[index];
    struct tile_size size = type->tile_size;
    if (use->resize)
        use->resize(&size, measurement->settings);
    if (is_first && !add_tiles(compiler, pass, size, err))
        return false;
    if (compiler->only_counts)
        return true;

    for (size_t i = pass->first_tiles[plan->roi_count - 1]; i < pass->set.tile_count; i++) {
        struct tile *tile = &pass->set.tiles[i];
        if (use->takes_threshold && compiler->section->finds_threshold)
            tile->threshold_offset = compiler->threshold_offset;
        else if (use->takes_threshold)
            tile->threshold = (uint16_t)compiler->section->settings->threshold.value;
        if (use->configure)
            use->configure(tile, compiler->section->settings, measurement->settings);
        if (!is_first)
            continue;
        tile->sums_offset = (uint32_t)plan->sums_bytes;
        plan->sums_bytes +=
            type->count_sums_bytes ? type->count_sums_bytes(tile) : type->sums_bytes;
    }
    return plan->sums_bytes <= MAX_SUMS_BYTES || refuse_size(err);
}

static bool use_passes(struct compiler *compiler, struct error *err)
{
    const struct roi_settings *settings = compiler->section->settings;
    if (compiler->section->finds_threshold && !add_threshold(compiler, err))
        return false;
    bool is_used[PLAN_MAX_PASSES] = {0};
    for (size_t i = 0; i < settings->measurement_count; i++) {
        const struct measurement *measurement = &settings->measurements[i];
        for (size_t use = 0; use < MEASURE_MAX_PASSES; use++) {
            if (!measurement->passes[use])
                continue;
            size_t pass = (size_t)(measurement->passes[use] - compiler->plan->passes);
            if (!use_pass(compiler, measurement, use, !is_used[pass], err))
                return false;
            is_used[pass] = true;
        }
    }
    return true;
}

/* Counts a byte for each of its pixels towards the plan's limit. */
static bool count_box(struct compiler *compiler, struct box box, struct error *err)
{
    compiler->usage.spans += box_area(box) / sizeof(struct span);
    return compiler->usage.spans <= MAX_SPANS || refuse_size(err);
}

static bool make_mask(struct compiler *compiler, struct box box, struct instance *instance,
                      struct error *err)
{
    if (!(instance->mask = memory_new(box.height, box.width, "an ROI's mask", err)))
        return false;
    const struct span_list *good = &compiler->good;
    for (const struct span *span = good->spans; span < good->spans + good->count; span++)
        memset(instance->mask + (size_t)(span->y - box.y) * box.width + (span->x - box.x), 1,
               span->length);
    return true;
}

static bool add_task(struct compiler *compiler, struct plan_task task, struct instance *instance,
                     struct error *err)
{
    struct plan *plan = compiler->plan;
    size_t *bytes = instance->is_on_gpu ? &plan->sums_bytes : &plan->host_result_bytes;
    instance->result_offset = (uint32_t)*bytes;
    *bytes += round_up(instance->result_bytes, SUMS_ALIGNMENT);
    if (*bytes > MAX_SUMS_BYTES)
        return refuse_size(err);

    struct task_list *list = instance->is_on_gpu ? &plan->gpu_tasks : &plan->host_tasks;
    struct plan_task *tasks = memory_grow(list->tasks, &list->capacity, list->count + 1,
                                          sizeof task, "the plugins' instances", err);
    if (!tasks)
        return false;
    list->tasks = tasks;
    tasks[list->count++] = task;
    return true;
}

static bool create_instances(struct compiler *compiler, struct plan_roi *roi, struct error *err)
{
    struct roi_settings *settings = compiler->section->settings;
    for (size_t i = 0; i < settings->measurement_count; i++) {
        const struct measure *type = settings->measurements[i].type;
        if (!type->create)
            continue;
        if (!roi->instances &&
            !(roi->instances = memory_new(settings->measurement_count, sizeof *roi->instances,
                                          "an ROI's measurements", err)))
            return false;

        struct instance *instance = &roi->instances[i];
        struct instance_request request = {compiler->plan, roi, &compiler->good,
                                           &settings->measurements[i]};
        if ((type->run || type->keeps_box) && !count_box(compiler, roi->box, err))
            return false;
        if (type->run && !make_mask(compiler, roi->box, instance, err))
            return false;
        if (!type->create(&request, instance, err) ||
            (type->run &&
             !add_task(compiler,
                       (struct plan_task){type, instance, roi->box, roi->section->channel},
                       instance, err))) {
            compiler->blamed_key = "measure";
            return false;
        }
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
    return good->count == 0 || (use_passes(compiler, err) && create_instances(compiler, roi, err));
}

/* Leaves `good` empty for an ROI that is not measured. */
static bool find_good_pixels(struct compiler *compiler, uint32_t label, struct error *err)
{
    const struct plane *plane = &compiler->plan->plane;
    if (compiler->traced.count == 0)
        return error_set_config(err,
                                "has no pixel in the %ux%u frame; move it to x below %u and y "
                                "below %u, or make it larger",
                                plane->width, plane->height, plane->width, plane->height);
    const struct roi_settings *settings = compiler->section->settings;
    compiler->good.count = 0;
    if (!pupil_has_cell(&settings->pupil, &settings->shape, label))
        return true;
    const struct span_list *own = &compiler->traced;
    const char *mosaic = compiler->plan->mosaic;
    if (mosaic && settings->channel != CHANNEL_LUMA) {
        if (!spans_of_colour(own, mosaic, channel_letter(settings->channel), &compiler->part, err))
            return false;
        own = &compiler->part;
    }
    if (!spans_without(own, compiler->plan->correction.is_bad, &compiler->good, err))
        return false;
    if (!compiler->section->reads_border)
        return true;
    if (!find_border(compiler, err))
        return false;
    if (compiler->part.count == 0)
        compiler->good.count = 0;
    return true;
}

static bool take_roi(struct shape_sink *sink, struct span_list *traced, uint32_t label,
                     struct error *err)
{
    struct compiler *compiler = (struct compiler *)sink;
    if (++compiler->usage.rois > PLAN_MAX_ROIS)
        return error_set_config(err, "with this the ROIs pass the limit of %d", PLAN_MAX_ROIS);
    if (!find_good_pixels(compiler, label, err))
        return false;

    bool is_measured = compiler->good.count > 0;
    struct box box = tiling_box(is_measured ? &compiler->good : &compiler->traced);
    compiler->usage.record_bytes += layout_roi_bytes(compiler->section->settings, box);
    if (!layout_check_bytes(compiler->usage.record_bytes, err)) {
        compiler->blamed_key = "measure";
        return false;
    }
    bool is_taken = compiler->only_counts ? !is_measured || use_passes(compiler, err)
                                          : add_roi(compiler, label, box, err);
    traced->count = 0;
    return is_taken;
}

static bool trace_section(struct compiler *compiler, struct plan_section *section,
                          struct error *err)
{
    const struct shape *shape = &section->settings->shape;
    const struct shape_type *type = shape->type;
    struct span_list *list = &compiler->traced;
    compiler->section = section;
    compiler->blamed_key = type->key;
    list->was_clipped = false;
    return (type->trace_each
                ? type->trace_each(shape, list, &compiler->sink, err)
                : type->trace(shape, list, err) && take_roi(&compiler->sink, list, 0, err)) ||
           config_blame(err, section->settings->section, compiler->blamed_key);
}

static bool count_sections(struct compiler *compiler, size_t first, struct error *err)
{
    struct usage before = compiler->usage;
    compiler->only_counts = true;
    for (size_t i = first; i < compiler->plan->section_count; i++) {
        if (!trace_section(compiler, &compiler->plan->sections[i], err))
            return false;
    }
    compiler->only_counts = false;
    compiler->usage = before;
    return true;
}

static bool compile_section(struct compiler *compiler, struct plan_section *section,
                            struct error *err)
{
    const struct plan *plan = compiler->plan;
    section->first_roi = (uint32_t)plan->roi_count;
    return trace_section(compiler, section, err) &&
           plan_check_section(plan, section, compiler->traced.was_clipped, err);
}

static int compare_tasks(const void *left, const void *right)
{
    const struct plan_task *a = left, *b = right;
    if (a->type->timer != b->type->timer)
        return a->type->timer < b->type->timer ? -1 : 1;
    return a->instance->result_offset < b->instance->result_offset ? -1 : 1;
}

static void sort_tasks(struct task_list *list)
{
    if (list->count > 0)
        qsort(list->tasks, list->count, sizeof list->tasks[0], compare_tasks);
}

static bool compile_sections(struct plan *plan, struct error *err)
{
    struct span_list empty = {.plane = &plan->plane};
    struct compiler compiler = {{take_roi}, plan, .traced = empty, .good = empty, .part = empty};
    bool is_compiled = true, is_counted = false;
    for (size_t i = 0; is_compiled && i < plan->section_count; i++) {
        if (!is_counted && compiler.usage.spans > SPANS_ON_TRUST)
            is_compiled = is_counted = count_sections(&compiler, i, err);
        is_compiled = is_compiled && compile_section(&compiler, &plan->sections[i], err);
    }
    free(compiler.traced.spans);
    free(compiler.good.spans);
    free(compiler.part.spans);

    sort_tasks(&plan->host_tasks);
    sort_tasks(&plan->gpu_tasks);
    is_compiled = is_compiled && coverage_find(plan, err);
    for (size_t i = 0; is_compiled && i < plan->pass_count; i++)
        is_compiled = tiling_finish(&plan->passes[i].set, err);
    /* A plan may have no tile at all. The back ends need not expect that. */
    plan->sums_bytes = MAX(plan->sums_bytes, SUMS_ALIGNMENT);
    return is_compiled;
}

struct plan *plan_compile(const struct plan_request *request, struct error *err)
{
    struct correction correction = request->correction;
    struct plan *plan = memory_new(1, sizeof *plan, "the plan", err);
    if (!plan) {
        if (!request->lends_correction)
            correction_free(&correction);
        return NULL;
    }
    plan->plane = request->plane;
    plan->target = request->target;
    plan->correction = correction;
    plan->calibration = request->calibration;
    plan->borrows_correction = request->lends_correction;
    if (plan_add_sections(plan, request, err) && compile_sections(plan, err) &&
        layout_build(plan, err))
        return plan;
    plan_destroy(plan);
    return NULL;
}

static void destroy_instances(const struct plan_roi *roi)
{
    const struct roi_settings *settings = roi->section->settings;
    for (size_t i = 0; roi->instances && i < settings->measurement_count; i++) {
        if (roi->instances[i].state)
            settings->measurements[i].type->destroy(roi->instances[i].state);
        free(roi->instances[i].mask);
    }
    free(roi->instances);
}

void plan_destroy(struct plan *plan)
{
    if (!plan)
        return;
    layout_free(&plan->layout);
    if (!plan->borrows_correction)
        correction_free(&plan->correction);
    for (size_t i = 0; i < plan->pass_count; i++) {
        tiling_free(&plan->passes[i].set);
        free(plan->passes[i].first_tiles);
    }
    coverage_free(plan);
    for (size_t i = 0; i < plan->roi_count; i++)
        destroy_instances(&plan->rois[i]);
    for (size_t i = 0; i < plan->section_count; i++)
        roi_settings_free(&plan->settings[i]);
    free(plan->host_tasks.tasks);
    free(plan->gpu_tasks.tasks);
    free(plan->rois);
    free(plan->sections);
    free(plan->settings);
    free(plan);
}

const struct plane *plan_plane_for(const struct plan *plan, const struct pass *pass)
{
    return plan->correction.dark && !(pass && pass->reads_raw) ? &plan->correction.plane
                                                               : &plan->plane;
}
