#include "daemon/trial.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/random.h"
#include "cpu/backend.h"
#include "roi/measure.h"

/* The slots are no multiple of the batch, so that batches wrap at every place. */
enum { SLOT_COUNT = 11, MAX_BATCH = 3 };

struct bench {
    const struct trial *trial;
    uint64_t random;
    struct plan *plan;
    struct backend *tested, *reference;
    uint8_t *frames, *reference_frames;
    uint8_t *expected; /* The reference's sums for each slot. */
    struct wake wake;
    struct backend_listener listener;
    uint32_t submitted, checked, batch_count;
};

static int32_t random_length(uint64_t *random, uint32_t most)
{
    uint32_t bound = random_below(random, 2) ? most : MIN(most, 20);
    return (int32_t)random_below(random, bound) + 1;
}

static struct roi_settings make_roi(const struct trial *trial, uint32_t index, uint64_t *random)
{
    int32_t width = random_length(random, trial->is_narrow ? 8 : trial->width);
    int32_t height =
        trial->is_narrow ? (int32_t)trial->height : random_length(random, trial->height);
    if (index == 0 && !trial->is_narrow) {
        width = (int32_t)trial->width;
        height = (int32_t)trial->height;
    }
    int32_t x = (int32_t)random_below(random, trial->width - (uint32_t)width + 1);
    int32_t y = (int32_t)random_below(random, trial->height - (uint32_t)height + 1);

    uint32_t all = trial->is_about_order
                       ? measure_bit(&measure_stats) | measure_bit(&measure_motion)
                       : measure_all_bits();
    uint32_t top = (1U << 8 * trial->sample_bytes) - 1, low = random_below(random, top);
    return (struct roi_settings){
        .name = "trial",
        .shape = rect_make(x, y, width, height),
        .measures = index == 0 || trial->is_about_order ? all : random_below(random, all) + 1,
        .threshold = index % 2 ? random_below(random, top + 1) : 0,
        .motion_threshold = random_below(random, top),
        .background.border = index % 3 == 0 && !trial->is_about_order ? 2 : 0,
        .range = {low, low + 1 + random_below(random, top - low)},
        .bins = random_below(random, 300) + 1,
    };
}

/* With gains of every size. */
static bool make_correction(struct bench *bench, const struct plane *plane,
                            struct correction *correction, struct error *err)
{
    if (!correction_allocate(correction, plane, err))
        return false;
    correction->pedestal = 1000;
    for (size_t i = 0; i < correction->plane.bytes / sizeof(uint16_t); i++) {
        uint64_t bits = random_next(&bench->random);
        correction->dark[i] = (uint16_t)(bits >> 48 >> (16 - 8 * plane->sample_bytes));
        correction->gain[i] = (uint32_t)bits >> (bits >> 32) % 24;
    }
    return true;
}

static bool make_plan(struct bench *bench, struct error *err)
{
    const struct trial *trial = bench->trial;
    struct roi_settings *rois = memory_new(trial->roi_count, sizeof *rois, "the ROIs", err);
    if (!rois)
        return false;
    for (uint32_t i = 0; i < trial->roi_count; i++)
        rois[i] = make_roi(trial, i, &bench->random);

    struct plan_request request = {1, plane_make(trial->width, trial->height, trial->sample_bytes),
                                   (1U << 8 * trial->sample_bytes) - 9, rois, trial->roi_count};
    if (!trial->corrects || make_correction(bench, &request.plane, &request.correction, err))
        bench->plan = plan_compile(&request, err);
    else
        correction_free(&request.correction);
    free(rois);
    return bench->plan != NULL;
}

static bool set_up(struct bench *bench, struct error *err)
{
    bench->listener = backend_null_listener(&bench->wake);
    if (!wake_open(&bench->wake, err) || !make_plan(bench, err) ||
        !(bench->reference = cpu_backend_create(false, err)))
        return false;

    const struct plan *plan = bench->plan;
    struct backend *tested = bench->tested, *reference = bench->reference;
    return (bench->expected = memory_new(SLOT_COUNT, plan->sums_bytes, "the sums", err)) &&
           (bench->frames = tested->ops->allocate_frames(tested, &plan->plane, SLOT_COUNT, err)) &&
           (bench->reference_frames =
                reference->ops->allocate_frames(reference, &plan->plane, 2, err)) &&
           tested->ops->load_plan(tested, plan, MAX_BATCH, &bench->listener, err) &&
           reference->ops->load_plan(reference, plan, 1, &bench->listener, err);
}

/* The second frame is white and the third black. The padding gets the same, so that a kernel
 * which counts it is caught. */
static bool prepare_frame(struct bench *bench, uint32_t frame, struct error *err)
{
    const struct plan *plan = bench->plan;
    uint8_t *pixels = bench->reference_frames + frame % 2 * plan->plane.bytes;
    for (size_t at = 0; at < plan->plane.bytes; at += sizeof(uint64_t)) {
        uint64_t word = frame == 1 ? UINT64_MAX : frame == 2 ? 0 : random_next(&bench->random);
        memcpy(pixels + at, &word, sizeof word);
    }

    struct backend *reference = bench->reference;
    struct batch_result result;
    if (!reference->ops->submit(reference, (struct batch){frame % 2, 1, frame > 0}, err) ||
        reference->ops->collect(reference, &result, err) != COLLECT_DONE)
        return false;
    size_t slot = frame % SLOT_COUNT;
    memcpy(bench->expected + slot * plan->sums_bytes, result.sums, plan->sums_bytes);
    memcpy(bench->frames + slot * plan->plane.bytes, pixels, plan->plane.bytes);
    return true;
}

/* Prepares all the frames first, so that the batches then follow each other without a pause. */
static bool fill_backend(struct bench *bench, struct error *err)
{
    struct batch batches[SLOT_COUNT / MAX_BATCH];
    size_t count = 0;
    while (bench->batch_count < MIN(bench->tested->depth, COUNT_OF(batches)) &&
           bench->submitted < bench->trial->frame_count) {
        uint32_t size = random_below(&bench->random, MAX_BATCH) + 1;
        size = MIN(size, bench->trial->frame_count - bench->submitted);
        batches[count++] =
            (struct batch){bench->submitted % SLOT_COUNT, size, bench->submitted > 0};
        bench->batch_count++;
        for (; size > 0; size--) {
            if (!prepare_frame(bench, bench->submitted++, err))
                return false;
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (!bench->tested->ops->submit(bench->tested, batches[i], err))
            return false;
    }
    return true;
}

static bool check_next_batch(struct bench *bench, struct error *err)
{
    struct batch_result result;
    if (!backend_await(bench->tested, &bench->wake, &result, err))
        return false;
    bench->batch_count--;

    size_t bytes = bench->plan->sums_bytes;
    for (size_t i = 0; i < result.batch.frame_count; i++, bench->checked++) {
        if (memcmp(result.sums + i * bytes, bench->expected + bench->checked % SLOT_COUNT * bytes,
                   bytes) != 0)
            return error_set(err, "the sums of frame %u differ from the scalar reference's",
                             bench->checked);
    }
    return true;
}

bool trial_run(const struct trial *trial, struct backend *backend, uint64_t seed, bool *is_broken,
               struct error *err)
{
    struct bench *bench = memory_new(1, sizeof *bench, "a trial", err);
    if (!bench) {
        backend->ops->destroy(backend);
        return false;
    }
    *bench = (struct bench){.trial = trial, .random = seed, .tested = backend};

    bool has_passed = set_up(bench, err);
    while (has_passed && bench->checked < trial->frame_count) {
        has_passed = fill_backend(bench, err) && check_next_batch(bench, err);
        /* Now and then let the streams run dry, so that the next batches start together. */
        while (has_passed && bench->batch_count > 0 && random_below(&bench->random, 2))
            has_passed = check_next_batch(bench, err);
    }

    *is_broken = backend->is_broken;
    if (*is_broken)
        return false;
    backend->ops->destroy(backend);
    if (bench->reference)
        bench->reference->ops->destroy(bench->reference);
    plan_destroy(bench->plan);
    wake_close(&bench->wake);
    free(bench->expected);
    free(bench);
    return has_passed;
}
