/* The kernels and the order of the streams, with work completing in a random legal order.
 * test_mutations.py shows that this program fails when either is damaged. */
#include "test/unit/unit.h"

#include "daemon/selftest_case.h"
#include "test/cuda/rig.h"
#include "test/cudasim/cudasim.h"
#include "test/support/conformance.h"
#include "test/support/rois.h"
#include "test/support/shapes.h"

static enum cudasim_profile profile_for(uint64_t seed)
{
    return seed / 2 % 2 ? CUDASIM_TX2 : CUDASIM_DISCRETE;
}

static void every_frame_gets_its_own_result_through_a_short_ring(UNUSED_STATE)
{
    for (uint32_t seed = 0; seed < 8; seed++) {
        cudasim_reset(profile_for(seed), seed, NULL);
        struct rig *rig = rig_open(&(struct rig_options){.cuda = {.is_mapped = seed % 2},
                                                         .width = 24,
                                                         .height = 5,
                                                         .roi_count = 2,
                                                         .max_batch = seed < 4 ? 1 : 3,
                                                         .ring_frames = seed < 4 ? 4 : 11});
        rig_feed(rig, 60);
        for (int frame = 0; frame < 60; frame++)
            rig_await_frame(rig);
        rig_close(rig);
    }
}

static void the_kernels_equal_the_scalar_ones_on_any_shape(UNUSED_STATE)
{
    for (uint64_t seed = 0; seed < 16; seed++) {
        cudasim_reset(profile_for(seed), seed, NULL);
        struct error err;
        struct backend *backend =
            cuda_backend_create(&(struct cuda_options){.is_mapped = seed / 4 % 2}, &err);
        if (!backend || !conformance_check(backend, seed, &err))
            fail_msg("%s", err.text);
    }
}

/* The device's ring is shorter than the host's, so the two wrap at different frames. */
static void motion_finds_its_previous_frame_in_the_device_ring_shifted_or_not(UNUSED_STATE)
{
    struct roi_settings rois[] = {roi_make(rect_make(1, 1, 20, 2), "motion"),
                                  roi_make(rect_make(0, 5, 9, 1), "motion")};
    struct error err;
    struct plan *plan = plan_compile(
        &(struct plan_request){plane_make(24, 7, 2), UINT16_MAX, rois, COUNT_OF(rois)}, &err);
    REQUIRE(plan);
    const uint32_t shifts[] = {0, 1, 6, 15};
    for (uint64_t seed = 0; seed < COUNT_OF(shifts); seed++) {
        cudasim_reset(profile_for(seed), seed, NULL);
        struct backend *backend =
            cuda_backend_create(&(struct cuda_options){.is_mapped = seed % 2}, &err);
        struct selftest_case test = {plan,       plan, seed == 0 ? 200 : 30,
                                     UINT16_MAX, seed, shifts[seed]};
        REQUIRE(backend);
        if (!selftest_case_run(&test, backend, &err))
            fail_msg("%s", err.text);
        backend->ops->destroy(backend);
    }
    plan_destroy(plan);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_frame_gets_its_own_result_through_a_short_ring),
        cmocka_unit_test(the_kernels_equal_the_scalar_ones_on_any_shape),
        cmocka_unit_test(motion_finds_its_previous_frame_in_the_device_ring_shifted_or_not),
    };
    return cmocka_run_group_tests_name("streams", tests, NULL, NULL);
}
