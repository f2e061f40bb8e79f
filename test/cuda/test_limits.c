/* The kernels against the scalar ones where their narrow arithmetic and their choices of a path are
 * at their limits, which random plans seldom reach. */
#include "test/unit/unit.h"

#include <string.h>

#include "cpu/backend.h"
#include "cuda/backend.h"
#include "cuda/kernels.h"
#include "measure/histogram/sums.h"
#include "test/cudasim/cudasim.h"
#include "test/support/rois.h"
#include "test/support/shapes.h"

typedef uint32_t painter(uint32_t x, uint32_t y); /* Its low bits are the pixel. */

static const uint8_t *sum_frame(struct backend *backend, const struct plan *plan, painter *paint,
                                const struct backend_listener *listener)
{
    struct error err;
    const struct plane *plane = &plan->plane;
    uint8_t *frame = backend->ops->allocate_frames(backend, plane, 2, &err);
    REQUIRE(frame && backend_load(backend, plan, 1, listener, &err));
    for (size_t y = 0; y < plane->height; y++) {
        for (size_t x = 0; x < plane->width; x++) {
            uint32_t value = paint((uint32_t)x, (uint32_t)y);
            memcpy(frame + y * plane->stride + x * plane->sample_bytes, &value,
                   plane->sample_bytes);
        }
    }
    struct batch_result result;
    REQUIRE(backend->ops->submit(backend, (struct batch){0, 1}, &err) &&
            backend_await(backend, listener->wake, &result, &err));
    return result.sums;
}

static void check(const struct plan_request *request, painter *paint)
{
    cudasim_reset(CUDASIM_TX2, 0, NULL);
    struct error err;
    struct wake wake = {0};
    struct backend_listener listener = backend_null_listener(&wake);
    struct plan *plan = plan_compile(request, &err);
    struct backend *cuda = cuda_backend_create(&(struct cuda_options){0}, &err);
    struct backend *scalar = cpu_backend_create(false, &err);
    struct backend *vector = cpu_backend_create(true, &err);
    REQUIRE(plan && cuda && scalar && vector && wake_open(&wake, &err));
    const uint8_t *expected = sum_frame(scalar, plan, paint, &listener);
    assert_memory_equal(sum_frame(cuda, plan, paint, &listener), expected, plan->sums_bytes);
    assert_memory_equal(sum_frame(vector, plan, paint, &listener), expected, plan->sums_bytes);
    vector->ops->destroy(vector);
    cuda->ops->destroy(cuda);
    scalar->ops->destroy(scalar);
    plan_destroy(plan);
    wake_close(&wake);
}

static uint32_t white(uint32_t x, uint32_t y)
{
    return x | y | UINT16_MAX;
}

static uint32_t chessboard(uint32_t x, uint32_t y)
{
    return (x + y) % 2 * UINT16_MAX;
}

static uint32_t ramp(uint32_t x, uint32_t y)
{
    return y * 256 + x;
}

static uint32_t slope(uint32_t x, uint32_t y)
{
    return 1001 * y + x;
}

static void full_tiles_of_the_largest_values_do_not_wrap(UNUSED_STATE)
{
    const char *tall = "centroid profile_x ridge";
    struct roi_settings rois[] = {roi_make(rect_make(0, 0, 256, 256), tall),
                                  roi_make(rect_make(3, 0, 9, 256), tall),
                                  roi_make(rect_make(0, 0, 512, 64), tall)};
    rois[1].threshold.value = rois[2].threshold.value = 1;
    struct roi_settings focus = roi_make(rect_make(0, 0, 512, 34), "focus");
    for (uint32_t sample_bytes = 1; sample_bytes <= 2; sample_bytes++) {
        struct plane plane = plane_make(512, 256, sample_bytes);
        check(&(struct plan_request){plane, 255, rois, COUNT_OF(rois)}, white);
        check(&(struct plan_request){plane, 255, &focus, 1}, chessboard);
    }
}

/* With `io = userptr` the driver chooses the stride. */
static void rows_of_65536_bytes_and_more_are_read_where_they_are(UNUSED_STATE)
{
    struct roi_settings rois[] = {roi_make(rect_make(0, 0, 256, 40), NULL),
                                  roi_make(disc_make(5, 3, 33), NULL)};
    const uint32_t strides[] = {65536, 65536 + 512, 3 * 65536 - 64};
    for (uint32_t i = 0; i < COUNT_OF(strides); i++) {
        struct plane plane = {256, 40, i % 2 + 1, strides[i], 40 * strides[i] + PLANE_ALIGNMENT};
        check(&(struct plan_request){plane, 255, rois, COUNT_OF(rois)}, slope);
    }
}

static void a_frame_too_long_for_a_copy_is_refused(UNUSED_STATE)
{
    cudasim_reset(CUDASIM_TX2, 0, NULL);
    struct error err;
    struct backend *cuda = cuda_backend_create(&(struct cuda_options){0}, &err);
    REQUIRE(cuda);
    struct plane plane = {16, 2048, 2, MIB, 2048 * MIB + PLANE_ALIGNMENT};
    assert_null(cuda->ops->allocate_frames(cuda, &plane, 2, &err));
    assert_non_null(strstr(err.text, "takes 2048 MiB"));
    cuda->ops->destroy(cuda);
}

static void every_value_finds_its_bin_in_shared_memory_and_past_it(UNUSED_STATE)
{
    enum {
        FOR_A_WARP = WARP_HISTOGRAM_SUMS - 2,
        FOR_A_BLOCK = BLOCK_WARPS * WARP_HISTOGRAM_SUMS - 2
    };
    const uint32_t cases[][3] = {
        {0, 65535, 65536},        {7, 8, 65536},
        {1, 65535, 65534},        {0, 65534, FOR_A_WARP},
        {3, 999, FOR_A_WARP + 1}, {9, 65000, FOR_A_BLOCK},
        {0, 6, FOR_A_BLOCK + 1},
    };
    /* Each on all the values, and twice on a few, for neighbouring warps. */
    struct roi_settings rois[3 * COUNT_OF(cases)];
    for (size_t i = 0; i < COUNT_OF(rois); i++) {
        const uint32_t *each = cases[i / 3];
        rois[i] = roi_make(i % 3 == 0 ? rect_make(0, 0, 256, 256)
                                      : rect_make(3, i % 3 == 1 ? 0 : 254, 253, 2),
                           "histogram");
        rois[i].range = (struct value_range){each[0], each[1]};
        roi_set(&rois[i], "bins", each[2]);
    }
    check(&(struct plan_request){plane_make(256, 256, 2), UINT16_MAX, rois, COUNT_OF(rois)}, ramp);
}

static bool trace_every_other_column(const struct shape *rect, struct span_list *list,
                                     struct error *err)
{
    for (int32_t at = 0; at < rect->width * rect->height; at += 2) {
        if (!span_list_add(list, at / rect->width, at % rect->width, at % rect->width + 1, err))
            return false;
    }
    return true;
}

static void the_most_bins_have_the_tallest_tile_and_the_most_spans(UNUSED_STATE)
{
    static const struct shape_type stripes = {"stripes", .trace = trace_every_other_column};
    struct roi_settings solid = roi_make(rect_make(0, 0, 256, 513), "histogram");
    roi_set(&solid, "bins", UINT16_MAX + 1);
    struct roi_settings rois[] = {solid, solid};
    rois[1].shape.type = &stripes;
    check(&(struct plan_request){plane_make(256, 513, 2), UINT16_MAX, rois, COUNT_OF(rois)}, ramp);
}

static void corrections_round_and_clip_alike_on_both_sides_of_the_dark_level(UNUSED_STATE)
{
    const uint32_t gains[] = {0, 1, 32767, 32768, 32769, 65535, 65536, 98304, UINT32_MAX};
    const uint16_t darks[] = {0, 1, 2000, 2001, UINT16_MAX};
    const uint32_t pedestals[] = {0, 3000, UINT16_MAX};
    struct roi_settings roi = roi_make(rect_make(0, 0, 256, 16), "pixels");
    for (size_t i = 0; i < 2 * COUNT_OF(pedestals); i++) {
        struct error err;
        struct plan_request request = {plane_make(256, 16, 2), UINT16_MAX, &roi, 1};
        struct correction *correction = &request.correction;
        REQUIRE(correction_allocate(correction, &request.plane, &err));
        correction->pedestal = pedestals[i / 2];
        for (size_t at = 0; at < correction->plane.bytes / sizeof(uint16_t); at++) {
            correction->dark[at] = darks[at % COUNT_OF(darks)];
            correction->gain[at] = gains[at % COUNT_OF(gains)];
        }
        check(&request, i % 2 ? ramp : chessboard);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(full_tiles_of_the_largest_values_do_not_wrap),
        cmocka_unit_test(rows_of_65536_bytes_and_more_are_read_where_they_are),
        cmocka_unit_test(a_frame_too_long_for_a_copy_is_refused),
        cmocka_unit_test(every_value_finds_its_bin_in_shared_memory_and_past_it),
        cmocka_unit_test(the_most_bins_have_the_tallest_tile_and_the_most_spans),
        cmocka_unit_test(corrections_round_and_clip_alike_on_both_sides_of_the_dark_level),
    };
    return cmocka_run_group_tests_name("limits", tests, NULL, NULL);
}
