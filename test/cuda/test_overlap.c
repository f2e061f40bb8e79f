/* The point of the design, on the stand-in's virtual clock. No time here is a GPU's. */
#include "test/unit/unit.h"

#include <poll.h>
#include <unistd.h>

#include "base/clock.h"
#include "cuda/device_plan.h"
#include "cuda/timing_pool.h"
#include "test/cuda/rig.h"
#include "test/cudasim/cudasim.h"
#include "test/support/rois.h"

#define UPLOAD_NS (8 * NS_PER_MS)
#define COMPUTE_NS (10 * NS_PER_MS)
#define DOWNLOAD_NS (100 * NS_PER_US)
#define HOP_NS (5 * NS_PER_US) /* From one stream to another that waits for it, or to the host. */

static int64_t duration_of(enum cudasim_work work, const void *kernel)
{
    switch (work) {
    case CUDASIM_UPLOAD:
        return UPLOAD_NS;
    case CUDASIM_KERNEL:
        return kernel == publish_kernel() ? DOWNLOAD_NS : COMPUTE_NS;
    case CUDASIM_DOWNLOAD:
        return DOWNLOAD_NS;
    case CUDASIM_RECORD:
        return 0;
    default:
        return HOP_NS;
    }
}

/* With 320 small ROIs a batch is 40 blocks, which the simulated TX2 runs in three waves. Its sums
 * are large enough to be downloaded even when it is alone. */
static struct rig *open_on(enum cudasim_profile profile, enum cuda_download download, uint32_t rois)
{
    cudasim_reset(profile, 0, duration_of);
    return rig_open(&(struct rig_options){.cuda = {.download = download},
                                          .width = 16,
                                          .height = 8,
                                          .roi_count = rois,
                                          .max_batch = 1,
                                          .ring_frames = 16});
}

/* Returns the clock, which stands still meanwhile. */
static int64_t feed_and_await_submission(struct rig *rig, uint32_t count, uint64_t total)
{
    rig_feed(rig, count);
    for (int tries = 0; cudasim_count().batches < total; tries++) {
        REQUIRE(tries < 60000);
        usleep(1000);
    }
    return cudasim_count().now_ns;
}

static void finish(struct rig *rig, uint32_t frames_left)
{
    cudasim_run_until(cudasim_count().now_ns + NS_PER_S);
    for (; frames_left > 0; frames_left--)
        rig_await_frame(rig);
    rig_close(rig);
}

/*   upload    0000000011111111222222 22
 *   compute           00000000001111 111111
 *   download                    0   |
 *             0 ms    8         18  22 */
static void check_overlap(enum cudasim_profile profile, int64_t most_delay_ns)
{
    struct rig *rig = open_on(profile, CUDA_DOWNLOAD_AUTO, 320);
    int64_t computed_ns = feed_and_await_submission(rig, 3, 3) + UPLOAD_NS + COMPUTE_NS;
    cudasim_run_until(computed_ns);
    assert_false(rig_has_frame(rig));

    cudasim_run_until(computed_ns + 4 * NS_PER_MS);
    rig_await_frame(rig);
    struct cudasim_counts counts = cudasim_count();
    assert_int_equal(counts.running[CUDASIM_KERNEL], 1);
    assert_int_equal(counts.running[CUDASIM_UPLOAD], 1);
    enum cudasim_work download = profile == CUDASIM_TX2 ? CUDASIM_KERNEL : CUDASIM_DOWNLOAD;
    assert_in_range(counts.last_finished_ns[download] - computed_ns, DOWNLOAD_NS,
                    most_delay_ns + DOWNLOAD_NS + HOP_NS);
    assert_false(rig_has_frame(rig));
    finish(rig, 2);
}

static void a_finished_batch_waits_for_neither_later_one_on_a_discrete_gpu(UNUSED_STATE)
{
    check_overlap(CUDASIM_DISCRETE, 0);
}

/* A GPU does not pre-empt the blocks that are running, so the result waits for one wave. */
static void nor_on_a_tx2_with_its_one_copy_engine(UNUSED_STATE)
{
    check_overlap(CUDASIM_TX2, COMPUTE_NS / 3);
}

static void where_a_download_by_copy_would_wait_for_the_upload(UNUSED_STATE)
{
    struct rig *rig = open_on(CUDASIM_TX2, CUDA_DOWNLOAD_BY_COPY, 320);
    int64_t uploaded_ns = feed_and_await_submission(rig, 3, 3) + 3 * UPLOAD_NS;
    cudasim_run_until(uploaded_ns);
    assert_int_equal(cudasim_count().finished[CUDASIM_DOWNLOAD], 0);
    finish(rig, 3);
}

static void stage_times_equal_the_simulated_durations(UNUSED_STATE)
{
    const int64_t expected_ns[] = {UPLOAD_NS, COMPUTE_NS, DOWNLOAD_NS};
    for (enum cudasim_profile profile = CUDASIM_DISCRETE; profile <= CUDASIM_TX2; profile++) {
        /* More batches than the pool has events for, three at a time so that stages queue. On the
         * TX2 the result's kernel shares the engine, and a stage's time would include the other's.
         */
        uint32_t burst = profile == CUDASIM_TX2 ? 1 : 3;
        struct rig *rig = open_on(profile, CUDA_DOWNLOAD_AUTO, 320);
        for (uint32_t fed = burst; fed <= 12; fed += burst) {
            cudasim_run_until(feed_and_await_submission(rig, burst, fed) + NS_PER_S);
            for (uint32_t i = 0; i < burst; i++)
                rig_await_frame(rig);
        }

        static struct latency_histogram times;
        for (size_t i = 0; i < COUNT_OF(expected_ns); i++) {
            latency_drain(&rig_timing(rig)->meters[STAGE_UPLOAD + i], &times);
            assert_int_equal(times.total, 12);
            assert_int_equal(latency_quantile_ns(&times, 1), expected_ns[i]);
            assert_int_equal(times.max_ns, expected_ns[i]);
        }
        assert_int_equal(rig_timing(rig)->skipped, 0);
        finish(rig, 0);
    }
}

struct tally {
    unsigned timed, skipped;
};

static void count_timed(void *tally, const struct stage_time *time)
{
    assert_true(time->stage == BACKEND_COMPUTE && time->duration_ns == DOWNLOAD_NS);
    ((struct tally *)tally)->timed++;
}

static void count_skipped(void *tally)
{
    ((struct tally *)tally)->skipped++;
}

static void run_timed_stages(struct timing_pool *pool, cudaStream_t stream, int count)
{
    struct error err;
    for (int i = 0; i < count; i++)
        assert_true(timing_pool_begin(pool, (struct stage_time){BACKEND_COMPUTE, (struct batch){0}},
                                      stream, &err) &&
                    device_launch(stream, publish_kernel(), 1, 1, &(struct kernel_job){0}, &err) &&
                    timing_pool_end(pool, stream, &err) && timing_pool_poll(pool, &err));
}

static void an_empty_pool_skips_samples_without_stalling(UNUSED_STATE)
{
    for (enum cudasim_profile profile = CUDASIM_DISCRETE; profile <= CUDASIM_TX2; profile++) {
        cudasim_reset(profile, 0, duration_of);
        struct device device = {0};
        struct error err;
        struct tally tally = {0};
        struct backend_listener listener = {count_timed, count_skipped, &tally, NULL};
        REQUIRE(device_open(&device, &err));
        struct timing_pool *pool = timing_pool_create(4, &device, &listener, &err);
        REQUIRE(pool);
        struct cudasim_counts before = cudasim_count();

        cudasim_set_streaming(true); /* From here a call that blocks is a breach. */
        run_timed_stages(pool, device.streams[BACKEND_COMPUTE], 5);
        assert_true(tally.timed == 0 && tally.skipped == 3);
        assert_int_equal(cudasim_count().queued[CUDASIM_KERNEL], before.queued[CUDASIM_KERNEL] + 5);

        cudasim_run_until(before.now_ns + DOWNLOAD_NS);
        assert_true(timing_pool_poll(pool, &err));
        run_timed_stages(pool, device.streams[BACKEND_COMPUTE], 2);
        assert_true(tally.timed == 1 && tally.skipped == 4);
        cudasim_run_until(before.now_ns + NS_PER_S);
        assert_true(timing_pool_poll(pool, &err) && tally.timed == 3);

        cudasim_set_streaming(false);
        timing_pool_destroy(pool);
        device_close(&device);
    }
}

/* Whether polling for the oldest batch has ended. The first callback is start-up's. */
static bool has_callback(void)
{
    return cudasim_count().queued[CUDASIM_HOST_FUNCTION] > 1;
}

static uint64_t work_for_a_batch(uint32_t roi_count)
{
    struct rig *rig = open_on(CUDASIM_DISCRETE, CUDA_DOWNLOAD_AUTO, roi_count);
    feed_and_await_submission(rig, 1, 1);
    for (int tries = 0; !has_callback(); tries++) {
        REQUIRE(tries < 60000);
        usleep(1000);
    }
    struct cudasim_counts before = cudasim_count();
    feed_and_await_submission(rig, 1, 2);
    struct cudasim_counts after = cudasim_count();
    finish(rig, 2);

    uint64_t work = 0;
    for (size_t kind = 0; kind < CUDASIM_WORK_COUNT; kind++)
        work += after.queued[kind] - before.queued[kind];
    assert_int_equal(after.queued[CUDASIM_KERNEL] - before.queued[CUDASIM_KERNEL], 1);
    return work;
}

static void the_work_queued_for_a_batch_does_not_grow_with_the_rois(UNUSED_STATE)
{
    assert_int_equal(work_for_a_batch(1), work_for_a_batch(500));
}

/* A back end without a pipeline, for six ROIs of one row each. */
struct bare {
    struct wake wake;
    struct backend_listener listener;
    struct plan *plan;
    struct backend *backend;
};

static void open_bare(struct bare *bare)
{
    const int32_t tops[] = {0, 2, 30, 60, 63, 90}; /* The gaps of one and two rows are closed. */
    struct roi_settings rois[COUNT_OF(tops)];
    for (size_t i = 0; i < COUNT_OF(tops); i++)
        rois[i] = roi_make(rect_make(0, tops[i], 9, 1), "stats");

    cudasim_reset(CUDASIM_DISCRETE, 0, duration_of);
    struct error err;
    bare->listener = backend_null_listener(&bare->wake);
    struct plane plane = plane_make(32, 100, 2);
    bare->plan = plan_compile(&(struct plan_request){plane, 1, rois, COUNT_OF(rois)}, &err);
    struct backend *backend = bare->backend = cuda_backend_create(&(struct cuda_options){0}, &err);
    REQUIRE(bare->plan && backend && wake_open(&bare->wake, &err) &&
            backend->ops->allocate_frames(backend, &plane, 64, &err) &&
            backend_load(backend, bare->plan, 4, &bare->listener, &err));
}

static void close_bare(struct bare *bare)
{
    bare->backend->ops->destroy(bare->backend);
    plan_destroy(bare->plan);
    wake_close(&bare->wake);
}

/* Returns when the batch will be finished. */
static int64_t submit_and_poll(const struct bare *bare)
{
    struct error err;
    struct batch_result result;
    assert_true(bare->backend->ops->submit(bare->backend, (struct batch){0, 1}, &err));
    while (!has_callback())
        assert_int_equal(bare->backend->ops->collect(bare->backend, &result, &err),
                         COLLECT_NOTHING);
    return cudasim_count().now_ns + MAX_UPLOAD_BANDS * UPLOAD_NS + COMPUTE_NS;
}

static void a_finished_batch_wakes_the_listener(UNUSED_STATE)
{
    struct bare bare;
    open_bare(&bare);
    int64_t finished_ns = submit_and_poll(&bare);
    wake_clear(&bare.wake);
    struct pollfd woken = {.fd = bare.wake.fd, .events = POLLIN};
    cudasim_run_until(finished_ns);
    int early = poll(&woken, 1, 0);
    cudasim_run_until(finished_ns + 2 * HOP_NS);
    int late = poll(&woken, 1, 0);
    close_bare(&bare);
    assert_true(early == 0 && late == 1);
}

static void a_plan_is_not_released_before_a_callback_that_outlasts_its_batch(UNUSED_STATE)
{
    struct bare bare;
    struct error err;
    struct batch_result result;
    open_bare(&bare);
    cudasim_run_until(submit_and_poll(&bare));
    assert_int_equal(bare.backend->ops->collect(bare.backend, &result, &err), COLLECT_DONE);
    assert_int_equal(cudasim_count().finished[CUDASIM_HOST_FUNCTION], 1);
    bare.backend->ops->release(backend_commit(bare.backend, NULL));
    assert_int_equal(cudasim_count().finished[CUDASIM_HOST_FUNCTION], 2);
    close_bare(&bare);
}

/* Of the ring's 64 frames, three batches of four. */
static void the_device_ring_has_the_frames_in_flight_and_one_more_for_all_plans(UNUSED_STATE)
{
    struct bare bare;
    struct error err;
    open_bare(&bare);
    uint64_t first_bytes = cudasim_count().allocated_device_bytes;
    assert_true(backend_load(bare.backend, bare.plan, 4, &bare.listener, &err));
    uint64_t plan_bytes = cudasim_count().allocated_device_bytes - first_bytes;
    assert_int_equal(first_bytes - plan_bytes, (3 * 4 + 1) * bare.plan->plane.bytes);

    assert_false(backend_load(bare.backend, bare.plan, 5, &bare.listener, &err));
    assert_string_equal(err.text, "the GPU's ring is for batches of up to 4 frames");
    close_bare(&bare);
}

/* The batch is left in flight, which the back end must wait for before it frees anything. */
static void only_the_rows_that_rois_read_are_uploaded_in_four_bands_at_most(UNUSED_STATE)
{
    struct bare bare;
    struct error err;
    open_bare(&bare);

    struct cudasim_counts before = cudasim_count();
    assert_true(bare.backend->ops->submit(bare.backend, (struct batch){1, 4}, &err));
    struct cudasim_counts after = cudasim_count();
    assert_int_equal(after.queued[CUDASIM_UPLOAD] - before.queued[CUDASIM_UPLOAD], 4);
    assert_int_equal(after.uploaded_bytes - before.uploaded_bytes,
                     4 * (3 + 1 + 4 + 1) * bare.plan->plane.stride);
    close_bare(&bare);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_finished_batch_waits_for_neither_later_one_on_a_discrete_gpu),
        cmocka_unit_test(nor_on_a_tx2_with_its_one_copy_engine),
        cmocka_unit_test(where_a_download_by_copy_would_wait_for_the_upload),
        cmocka_unit_test(stage_times_equal_the_simulated_durations),
        cmocka_unit_test(an_empty_pool_skips_samples_without_stalling),
        cmocka_unit_test(the_work_queued_for_a_batch_does_not_grow_with_the_rois),
        cmocka_unit_test(a_finished_batch_wakes_the_listener),
        cmocka_unit_test(a_plan_is_not_released_before_a_callback_that_outlasts_its_batch),
        cmocka_unit_test(the_device_ring_has_the_frames_in_flight_and_one_more_for_all_plans),
        cmocka_unit_test(only_the_rows_that_rois_read_are_uploaded_in_four_bands_at_most),
    };
    return cmocka_run_group_tests_name("overlap", tests, NULL, NULL);
}
