/* The C side of bench.py: the CPU back end on one workload, as the process thread runs it. */
#include <stdlib.h>

#include "cpu/backend.h"
#include "roi/measure.h"
#include "test/support/workloads.h"

struct bench {
    struct plan *plan;
    struct backend *backend;
    struct backend_listener listener;
    struct record_header *record;
    uint8_t *frames;
};

/* Mirrored by `Description` in kernels.py. */
struct description {
    struct bench *bench;
    uint8_t *frames;
    struct record_header *record;
    const char *kernels;
    uint64_t slot_bytes, slot_count, stride, width, height, sample_bytes, roi_count, record_bytes;
};

bool bench_open(size_t workload, bool with_centroid, size_t pool_bytes, struct description *out);
void bench_box(const struct bench *bench, size_t roi, struct box *box);
bool bench_measure(struct bench *bench, uint32_t first_slot, uint32_t count);
uint64_t bench_read(const struct bench *bench, uint32_t first_slot, uint32_t count);
void bench_close(struct bench *bench);

void bench_close(struct bench *bench)
{
    if (bench->backend)
        bench->backend->ops->destroy(bench->backend);
    plan_destroy(bench->plan);
    free(bench->record);
    free(bench);
}

bool bench_open(size_t workload, bool with_centroid, size_t pool_bytes, struct description *out)
{
    struct error err;
    struct bench *bench = calloc(1, sizeof *bench);
    if (!bench)
        return false;
    struct plan *plan = bench->plan = workload_compile(workload, with_centroid, &err);
    struct backend *backend = bench->backend = cpu_backend_create(true, &err);
    bench->listener = backend_deaf_listener(NULL);

    uint32_t slots = plan ? (uint32_t)(pool_bytes / plan->plane.bytes) : 0;
    if (!plan || !backend || !(bench->record = calloc(1, plan->layout.record_bytes)) ||
        !(bench->frames = backend->ops->allocate_frames(backend, &plan->plane, slots, &err)) ||
        !backend->ops->load_plan(backend, plan, 1, &bench->listener, &err)) {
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

void bench_box(const struct bench *bench, size_t roi, struct box *box)
{
    *box = bench->plan->rois[roi].box;
}

/* From pixels to finished fields. */
bool bench_measure(struct bench *bench, uint32_t first_slot, uint32_t count)
{
    struct backend *backend = bench->backend;
    for (uint32_t slot = first_slot; slot < first_slot + count; slot++) {
        struct error err;
        struct batch_result result;
        if (!backend->ops->submit(backend, (struct batch){slot, 1}, &err) ||
            backend->ops->collect(backend, &result, &err) != COLLECT_DONE)
            return false;
        measure_frames(bench->plan, &(struct summed_frame){result.sums, false, bench->record}, 1,
                       NULL);
    }
    return true;
}

/* The floor: one load from each cache line of the ROIs, prefetched as far ahead as the kernels do.
 */
uint64_t bench_read(const struct bench *bench, uint32_t first_slot, uint32_t count)
{
    const struct plane *plane = &bench->plan->plane;
    const struct tile_set *set = &bench->plan->passes[PASS_MOMENTS];
    uint64_t sum = 0;
    for (uint32_t slot = first_slot; slot < first_slot + count; slot++) {
        const uint8_t *pixels = bench->frames + slot * plane->bytes;
        for (size_t i = 0; i + SPAN_LOOKAHEAD < set->span_count; i++) {
            const struct span *span = &set->spans[i];
            const struct span *later = span + (span->length > 64 ? 8 : SPAN_LOOKAHEAD);
            size_t start = (size_t)span->y * plane->stride + span->x * plane->sample_bytes;
            size_t ahead = (size_t)later->y * plane->stride + later->x * plane->sample_bytes;
            size_t end = start + span->length * plane->sample_bytes;
            for (size_t at = start / 64 * 64; at < end; at += 64, ahead += 64) {
                __builtin_prefetch(pixels + ahead);
                sum += pixels[at];
            }
        }
    }
    return sum;
}
