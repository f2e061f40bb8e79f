/* What a batch asks of a GPU for one huge ROI and for many small ones, by the stand-in's counts. */
#include "test/unit/unit.h"

#include <inttypes.h>
#include <stdio.h>

#include "cuda/backend.h"
#include "cuda/kernels.h"
#include "test/cudasim/cudasim.h"
#include "test/support/rois.h"
#include "test/support/shapes.h"

enum {
    WIDTH = 1280,
    HEIGHT = 1024,
    MANY_ROIS = 1024,
    TX2_THREADS = 2 * 2048,
};

/* Of one batch of one frame, from its `submit` to its `collect`. */
struct cost {
    uint64_t calls, queued[CUDASIM_WORK_COUNT];
    uint32_t pass_count;
    const char *pass_names[PLAN_MAX_PASSES];
    struct cudasim_launch launches[PLAN_MAX_PASSES];
};

/* With every measurement. Both layouts read all the rows, and so have one band to upload. */
static struct plan *compile(uint32_t roi_count)
{
    static struct roi_settings rois[MANY_ROIS];
    struct roi_settings all = roi_make((struct shape){0}, NULL);
    for (int32_t i = 0; i < (int32_t)roi_count; i++) {
        /* A border is as much work as it is thick. A thin one has too few pixels to fill a GPU. */
        rois[i] = all;
        rois[i].background.border = 64;
        rois[i].shape = roi_count == 1 ? rect_make(0, 0, WIDTH, HEIGHT)
                                       : rect_make(5 + i % 16 * 79, i / 16 * 16, 16, 16);
    }

    struct error err;
    struct plan_request request = {plane_make(WIDTH, HEIGHT, 2), 255, rois, roi_count};
    REQUIRE(correction_allocate(&request.correction, &request.plane, &err));
    struct plan *plan = plan_compile(&request, &err);
    REQUIRE(plan);
    return plan;
}

static int64_t no_time(enum cudasim_work work, const void *kernel)
{
    (void)work;
    (void)kernel;
    return 0;
}

static struct cost cost_of(uint32_t roi_count)
{
    cudasim_reset(CUDASIM_TX2, 0, no_time);
    cudasim_only_count_reads();
    struct error err;
    struct wake wake = {0};
    struct backend_listener listener = backend_null_listener(&wake);
    struct plan *plan = compile(roi_count);
    struct backend *backend = cuda_backend_create(&(struct cuda_options){0}, &err);
    REQUIRE(backend && wake_open(&wake, &err) &&
            backend->ops->allocate_frames(backend, &plan->plane, 2, &err) &&
            backend_load(backend, plan, 1, &listener, &err));

    struct batch_result result;
    struct cudasim_counts before = cudasim_count();
    REQUIRE(backend->ops->submit(backend, (struct batch){0, 1}, &err));
    cudasim_run_until(before.now_ns + 1);
    REQUIRE(backend->ops->collect(backend, &result, &err) == COLLECT_DONE);
    struct cudasim_counts after = cudasim_count();

    struct cost cost = {.calls = after.calls - before.calls};
    for (const struct plan_pass *pass = plan->passes; pass < plan->passes + plan->pass_count;
         pass++) {
        if (pass->set.tile_count > 0)
            cost.pass_names[cost.pass_count++] = pass->type->name;
    }
    for (size_t kind = 0; kind < CUDASIM_WORK_COUNT; kind++)
        cost.queued[kind] = after.queued[kind] - before.queued[kind];
    assert_int_equal(cost.queued[CUDASIM_KERNEL], cost.pass_count + 1);
    assert_true(cudasim_recall_launch(0).kernel == publish_kernel());
    for (uint32_t pass = 0; pass < cost.pass_count; pass++)
        cost.launches[pass] = cudasim_recall_launch(cost.pass_count - pass);

    backend->ops->destroy(backend);
    plan_destroy(plan);
    wake_close(&wake);
    return cost;
}

static struct cost huge, small;

static int run_both(UNUSED_STATE)
{
    huge = cost_of(1);
    small = cost_of(MANY_ROIS);
    return 0;
}

static void launches_and_calls_are_the_same_for_1_roi_and_for_1024(UNUSED_STATE)
{
    printf("# %" PRIu64 " launches, %" PRIu64 " calls\n", huge.queued[CUDASIM_KERNEL], huge.calls);
    assert_int_equal(huge.calls, small.calls);
    assert_memory_equal(huge.queued, small.queued, sizeof huge.queued);
}

static void check_filled(const struct cost *cost)
{
    for (size_t pass = 0; pass < cost->pass_count; pass++) {
        const struct cudasim_launch *launch = &cost->launches[pass];
        printf("# %s: %" PRIu64 " blocks, %" PRIu64 " warps read pixels\n", cost->pass_names[pass],
               launch->blocks, launch->reading_warps);
        assert_true(launch->blocks >= TX2_THREADS / BLOCK_THREADS);
#ifdef __SANITIZE_THREAD__
        assert_true(launch->reading_warps >= TX2_THREADS / WARP_THREADS);
#endif
    }
}

static void one_huge_roi_fills_a_tx2_in_every_pass(UNUSED_STATE)
{
    check_filled(&huge);
}

static void so_do_1024_small_ones(UNUSED_STATE)
{
    check_filled(&small);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(launches_and_calls_are_the_same_for_1_roi_and_for_1024),
        cmocka_unit_test(one_huge_roi_fills_a_tx2_in_every_pass),
        cmocka_unit_test(so_do_1024_small_ones),
    };
    return cmocka_run_group_tests_name("scaling", tests, run_both, NULL);
}
