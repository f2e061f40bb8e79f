#include "test/bench/cpu_bench.h"

#include <stdlib.h>
#include <string.h>

#include "cpu/backend.h"
#include "measure/fields.h"
#include "test/support/rois.h"
#include "test/support/workloads.h"

struct bench {
    struct plan *plan;
    struct derivation *derivation;
    struct backend *backend;
    struct backend_listener listener;
    struct record_header *record;
    uint8_t *frames, *reference_sums;
};

void bench_close(struct bench *bench)
{
    if (bench->backend)
        bench->backend->ops->destroy(bench->backend);
    thread_pool_destroy(bench->listener.pool);
    derivation_destroy(bench->derivation);
    plan_destroy(bench->plan);
    free(bench->record);
    free(bench->reference_sums);
    free(bench);
}

/* Takes the plan over, which may be NULL. */
static bool open_plan(struct plan *plan, uint32_t threads, size_t pool_bytes,
                      struct description *out)
{
    struct error err;
    struct bench *bench = calloc(1, sizeof *bench);
    if (!bench) {
        plan_destroy(plan);
        return false;
    }
    bench->plan = plan;
    struct backend *backend = bench->backend = cpu_backend_create(true, &err);
    bench->listener = backend_null_listener(NULL);

    uint32_t slots = plan ? (uint32_t)(pool_bytes / plan->plane.bytes) : 0;
    if (!plan || !backend || !(bench->listener.pool = thread_pool_create(threads, &err)) ||
        !(bench->derivation = derivation_compile(plan, NULL, NULL, &err)) ||
        !(bench->record = calloc(1, plan->layout.record_bytes)) ||
        !(bench->frames = backend->ops->allocate_frames(backend, &plan->plane, slots, &err)) ||
        !backend_load(backend, plan, 1, &bench->listener, &err)) {
        bench_close(bench);
        return false;
    }

    const struct plane *plane = &plan->plane;
    fill_randomly(bench->frames, slots * plane->bytes, 1);
    *out = (struct description){bench,           bench->frames,
                                bench->record,   backend->description,
                                plane->bytes,    slots,
                                plane->stride,   plane->width,
                                plane->height,   plane->sample_bytes,
                                plan->roi_count, plan->layout.record_bytes};
    return true;
}

bool bench_open(size_t workload, bool with_centroid, uint32_t threads, size_t pool_bytes,
                struct description *out)
{
    struct error err;
    return open_plan(workload_compile(workload, with_centroid, &err), threads, pool_bytes, out);
}

bool bench_open_grid(const struct grid_job *job, struct description *out)
{
    struct error err;
    struct roi_settings roi =
        roi_make(rect_make(0, 0, (int32_t)job->width, (int32_t)job->height), job->measures);
    roi.threshold = (struct threshold){job->threshold, job->is_share};
    struct plan_request request = {plane_make(job->width, job->height, 2), UINT16_MAX, &roi, 1};
    return grid_divide(&roi.shape, (struct config_size){job->cells, job->cells}, &err) &&
           open_plan(plan_compile(&request, &err), 1, job->frames * request.plane.bytes, out);
}

bool bench_take_reference(struct bench *bench, uint32_t slot)
{
    struct error err;
    struct batch_result result;
    struct backend *backend = bench->backend;
    if (!backend->ops->submit(backend, (struct batch){slot, 1}, &err) ||
        backend->ops->collect(backend, &result, &err) != COLLECT_DONE ||
        !(bench->reference_sums = malloc(bench->plan->sums_bytes)))
        return false;
    memcpy(bench->reference_sums, result.sums, bench->plan->sums_bytes);
    derivation_destroy(bench->derivation);
    return (bench->derivation = derivation_compile(bench->plan, NULL, bench->reference_sums, &err));
}

void bench_box(const struct bench *bench, size_t roi, struct box *box)
{
    *box = bench->plan->rois[roi].box;
}

/* Sets the ROIs' pixels to 255 in `mask`, which has a byte for each pixel of the frame. */
void bench_mask(const struct bench *bench, uint8_t *mask)
{
    const struct tile_set *set = &plan_pass_named(bench->plan, "moments")->set;
    for (const struct tile *tile = set->tiles; tile < set->tiles + set->tile_count; tile++) {
        const struct span *spans = set->spans + tile->first_span;
        for (const struct span *span = spans; span < spans + tile->span_count; span++)
            memset(mask + (size_t)span->y * bench->plan->plane.width + span->x, 255, span->length);
    }
}

/* From pixels to finished fields. */
bool bench_measure(struct bench *bench, const uint32_t *slots, size_t count)
{
    struct backend *backend = bench->backend;
    for (size_t i = 0; i < count; i++) {
        struct error err;
        struct batch_result result;
        if (!backend->ops->submit(backend, (struct batch){slots[i], 1}, &err) ||
            backend->ops->collect(backend, &result, &err) != COLLECT_DONE)
            return false;
        measure_frames(bench->derivation,
                       &(struct summed_frame){result.sums, NULL, false, bench->record}, 1,
                       bench->listener.pool);
    }
    return true;
}
