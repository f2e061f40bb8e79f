#include "test/support/conformance.h"

#include <inttypes.h>
#include <string.h>

#include "base/random.h"
#include "cpu/backend.h"
#include "roi/measure.h"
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

    uint32_t all = measure_all_bits();
    struct roi_settings rois[ROI_COUNT];
    for (size_t i = 0; i < ROI_COUNT; i++) {
        const uint32_t top = (1U << 8 * sample_bytes) - 1;
        const uint32_t thresholds[] = {0, 1, top, UINT16_MAX, random_below(&random, top)};
        rois[i] = (struct roi_settings){.name = "roi", .shape = random_shape(&random, &plane, i)};
        rois[i].measures = i == 0 ? all : random_below(&random, all) + 1;
        rois[i].motion_threshold = thresholds[random_below(&random, COUNT_OF(thresholds))];
        rois[i].background.border = random_below(&random, 3);
        rois[i].range.low = random_below(&random, top);
        rois[i].range.high = rois[i].range.low + 1 + random_below(&random, top - rois[i].range.low);
        rois[i].bins = i == 1 && seed % 8 == 1 ? UINT16_MAX + 1 : random_below(&random, 300) + 1;
        rois[i].threshold = thresholds[random_below(&random, COUNT_OF(thresholds))];
    }

    struct plan_request request = {1, plane, (1U << 8 * sample_bytes) - 20, rois, ROI_COUNT};
    struct correction *correction = &request.correction;
    if (seed % 4 >= 2 && correction_allocate(correction, &plane, err)) {
        correction->pedestal = random_below(&random, UINT16_MAX) >> random_below(&random, 16);
        for (size_t i = 0; i < correction->plane.bytes / sizeof(uint16_t); i++) {
            correction->dark[i] = (uint16_t)random_below(&random, 1U << 8 * sample_bytes);
            correction->gain[i] = (uint32_t)random_next(&random) >> random_below(&random, 24);
        }
    }
    return plan_compile(&request, err);
}

/* Frames 0 and 1 are random, 2 is white and 3 is black. */
static const uint8_t *sum_frames(struct backend *backend, const struct plan *plan,
                                 const struct backend_listener *listener, struct error *err)
{
    uint8_t *frames = backend->ops->allocate_frames(backend, &plan->plane, FRAME_COUNT, err);
    if (!frames || !backend->ops->load_plan(backend, plan, FRAME_COUNT, listener, err))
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
