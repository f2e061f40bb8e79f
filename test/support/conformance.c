#include "test/support/conformance.h"

#include <inttypes.h>
#include <string.h>

#include "base/random.h"
#include "cpu/backend.h"
#include "daemon/selftest_case.h"
#include "test/support/rois.h"
#include "test/support/shapes.h"
#include "test/support/workloads.h"

enum { ROI_COUNT = 9, FRAME_COUNT = 4 };

static struct shape random_shape(uint64_t *random, const struct plane *plane, size_t index)
{
    int32_t x = (int32_t)random_below(random, plane->width);
    int32_t y = (int32_t)random_below(random, plane->height);
    int32_t width = (int32_t)random_below(random, index < 6 ? plane->width : 24) + 1;
    int32_t height = (int32_t)random_below(random, plane->height) + 1;
    if (index == 0)
        return rect_make(0, 0, (int32_t)plane->width, (int32_t)plane->height);
    if (index % 3 == 1)
        return disc_make(x - width / 2, y - width / 2, width);
    return index % 3 == 2 ? speckle_make(x, y, width, height) : rect_make(x, y, width, height);
}

struct plan *conformance_plan(uint64_t seed, struct error *err)
{
    uint64_t random = seed;
    uint32_t sample_bytes = seed % 2 + 1;
    uint32_t width = random_below(&random, 700) + 1;
    struct plane plane =
        plane_make(width, random_below(&random, width < 200 ? 300 : 90) + 1, sample_bytes);

    const uint32_t top = (1U << 8 * sample_bytes) - 1;
    struct roi_settings rois[ROI_COUNT] = {0};
    bool is_made = true;
    for (size_t i = 0; is_made && i < ROI_COUNT; i++) {
        const uint32_t thresholds[] = {0, 1, top, UINT16_MAX, random_below(&random, top)};
        uint64_t chosen = i < 2 ? UINT64_MAX : random_next(&random) | 1U << i;
        rois[i].shape = random_shape(&random, &plane, i);
        is_made = selftest_fill_roi(&rois[i], chosen, top, &random, err);
        rois[i].background.border = random_below(&random, 3);
        if (!rois[i].threshold.is_share)
            rois[i].threshold.value = thresholds[random_below(&random, COUNT_OF(thresholds))];
        roi_set(&rois[i], "motion_threshold",
                thresholds[random_below(&random, COUNT_OF(thresholds))]);
        roi_set(&rois[i], "bins",
                i == 1 && seed % 8 == 1 ? UINT16_MAX + 1 : random_below(&random, 300) + 1);
    }

    struct plan_request request = {plane, top - 19, rois, ROI_COUNT};
    if (seed % 4 >= 2 && selftest_make_correction(&request.correction, &plane, &random, err))
        request.correction.pedestal =
            random_below(&random, UINT16_MAX) >> random_below(&random, 16);
    struct plan *plan = is_made ? plan_compile(&request, err) : NULL;
    for (size_t i = 0; i < ROI_COUNT; i++)
        roi_settings_free(&rois[i]);
    return plan;
}

/* Frames 0 and 1 are random, 2 is white and 3 is black. */
static const uint8_t *sum_frames(struct backend *backend, const struct plan *plan,
                                 const struct backend_listener *listener, struct error *err)
{
    uint8_t *frames = backend->ops->allocate_frames(backend, &plan->plane, FRAME_COUNT, err);
    if (!frames || !backend_load(backend, plan, FRAME_COUNT, listener, err))
        return NULL;
    fill_randomly(frames, 2 * plan->plane.bytes, plan->sums_bytes);
    memset(frames + 2 * plan->plane.bytes, 0xff, plan->plane.bytes);

    struct batch_result result;
    return backend->ops->submit(backend, (struct batch){1, FRAME_COUNT}, err) &&
                   backend_await(backend, listener->wake, &result, err)
               ? result.sums
               : NULL;
}

bool conformance_check(struct backend *backend, uint64_t seed, struct error *err)
{
    struct wake wake = {0};
    struct backend_listener listener = backend_null_listener(&wake);
    struct plan *plan = conformance_plan(seed, err);
    struct backend *scalar = cpu_backend_create(false, err);

    const uint8_t *actual = NULL, *expected = NULL;
    bool is_equal = plan && scalar && wake_open(&wake, err) &&
                    (actual = sum_frames(backend, plan, &listener, err)) &&
                    (expected = sum_frames(scalar, plan, &listener, err)) &&
                    (memcmp(actual, expected, FRAME_COUNT * plan->sums_bytes) == 0 ||
                     error_set(err, "%s differs from scalar", backend->description));

    backend->ops->destroy(backend);
    if (scalar)
        scalar->ops->destroy(scalar);
    plan_destroy(plan);
    wake_close(&wake);
    return is_equal || error_add_context(err, "seed %" PRIu64, seed);
}
