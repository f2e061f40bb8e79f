/* When each stage began. The host's clock is replaced by one that follows the stand-in's virtual
 * clock, so that the true times are known. No time here is a GPU's. */
#include "test/unit/unit.h"

#include "base/clock.h"
#include "cuda/backend.h"
#include "test/cudasim/cudasim.h"
#include "test/support/rois.h"
#include "test/support/shapes.h"

#define STAGE_NS (3 * NS_PER_MS)
#define HOST_AHEAD_NS (1000 * NS_PER_S)

enum { BURST = 3 };

static struct bench {
    struct wake wake;
    struct backend_listener listener;
    struct plan *plan;
    struct backend *backend;
    int64_t drift_ppm, next_record_ns;
    uint64_t seq;
    struct stage_time times[BURST][BACKEND_STAGE_COUNT];
    size_t time_count;
} bench;

__typeof__(clock_now_ns) __wrap_clock_now_ns;

int64_t __wrap_clock_now_ns(void)
{
    int64_t virtual_ns = cudasim_count().now_ns;
    return HOST_AHEAD_NS + virtual_ns + virtual_ns / 1000000 * bench.drift_ppm;
}

static int64_t duration_of(enum cudasim_work work, const void *kernel)
{
    (void)kernel;
    if (work != CUDASIM_RECORD)
        return work == CUDASIM_WAIT || work == CUDASIM_HOST_FUNCTION ? 0 : STAGE_NS;
    int64_t record_ns = bench.next_record_ns;
    bench.next_record_ns = 0;
    return record_ns;
}

static void keep(void *context, const struct stage_time *time)
{
    (void)context;
    bench.times[time->batch.first_seq % BURST][time->stage] = *time;
    bench.time_count++;
}

static void open_bench(bool wants_starts)
{
    cudasim_reset(CUDASIM_DISCRETE, 0, duration_of);
    bench = (struct bench){.listener = {keep, NULL, NULL, &bench.wake, wants_starts}};
    struct error err;
    struct plane plane = plane_make(16, 2, 2);
    struct roi_settings roi = roi_make(rect_make(0, 0, 9, 1), "histogram");
    roi_set(&roi, "bins", 8192); /* So that even a batch alone has a download. */
    bench.plan = plan_compile(&(struct plan_request){plane, UINT16_MAX, &roi, 1}, &err);
    struct backend *backend = bench.backend = cuda_backend_create(&(struct cuda_options){0}, &err);
    REQUIRE(bench.plan && backend && wake_open(&bench.wake, &err) &&
            backend->ops->allocate_frames(backend, &plane, BURST, &err) &&
            backend_load(backend, bench.plan, 1, &bench.listener, &err));
}

static void close_bench(void)
{
    bench.backend->ops->destroy(bench.backend);
    plan_destroy(bench.plan);
    wake_close(&bench.wake);
}

static void let_pass(int64_t duration_ns)
{
    cudasim_run_until(cudasim_count().now_ns + duration_ns);
}

/* Submits three batches at once, and collects them well after their end. Returns the host's time
 * at the beginning. */
static int64_t run_burst(void)
{
    struct error err;
    struct batch_result result;
    int64_t began_ns = clock_now_ns();
    bench.time_count = 0;
    for (uint32_t i = 0; i < BURST; i++)
        REQUIRE(bench.backend->ops->submit(bench.backend,
                                           (struct batch){i, 1, .first_seq = bench.seq++}, &err));
    let_pass(10 * STAGE_NS);
    for (uint32_t i = 0; i < BURST; i++)
        REQUIRE(bench.backend->ops->collect(bench.backend, &result, &err) == COLLECT_DONE);
    assert_int_equal(bench.time_count, BURST * BACKEND_STAGE_COUNT);
    return began_ns;
}

/* The stages are equally long, so each follows the one before it and that of the batch before. */
static void check_burst(int64_t tolerance_ns)
{
    int64_t began_ns = run_burst();
    for (int64_t batch = 0; batch < BURST; batch++) {
        for (int64_t stage = 0; stage < BACKEND_STAGE_COUNT; stage++) {
            const struct stage_time *time = &bench.times[batch][stage];
            int64_t true_ns = began_ns + (batch + stage) * STAGE_NS;
            assert_in_range(time->start_ns, true_ns - tolerance_ns, true_ns + tolerance_ns);
            assert_int_equal(time->duration_ns, STAGE_NS);
        }
    }
}

static void each_stage_starts_when_its_stream_reaches_it(UNUSED_STATE)
{
    open_bench(true);
    for (int i = 0; i < 100; i++)
        check_burst(100);
    close_bench();
}

static void also_after_a_day_without_a_frame(UNUSED_STATE)
{
    open_bench(true);
    check_burst(100);
    let_pass(86400 * NS_PER_S + 12345);
    check_burst(100);
    close_bench();
}

static void clocks_that_drift_are_never_more_than_a_second_of_it_apart(UNUSED_STATE)
{
    for (int64_t ppm = -100; ppm <= 100; ppm += 200) {
        open_bench(true);
        bench.drift_ppm = ppm;
        for (int i = 0; i < 40; i++) {
            check_burst(101 * NS_PER_US);
            let_pass(NS_PER_S / 5);
        }
        close_bench();
    }
}

static void an_anchor_that_is_reached_late_moves_no_start(UNUSED_STATE)
{
    open_bench(true);
    bench.next_record_ns = 2 * STAGE_NS;
    check_burst(100);

    let_pass(NS_PER_S);
    bench.next_record_ns = NS_PER_S / 2; /* The old one serves meanwhile. */
    for (int i = 0; i < 30; i++)
        check_burst(100);
    close_bench();
}

static void before_the_first_anchor_a_stage_starts_when_it_was_queued(UNUSED_STATE)
{
    open_bench(true);
    bench.next_record_ns = NS_PER_S;
    int64_t began_ns = run_burst();
    assert_int_equal(bench.times[BURST - 1][BACKEND_DOWNLOAD].start_ns, began_ns);
    close_bench();
}

static uint64_t calls_for_a_burst(bool wants_starts)
{
    open_bench(wants_starts);
    run_burst();
    uint64_t before = cudasim_count().calls;
    run_burst();
    uint64_t calls = cudasim_count().calls - before;
    for (size_t batch = 0; batch < BURST; batch++) {
        for (size_t stage = 0; stage < BACKEND_STAGE_COUNT; stage++) {
            assert_int_equal(bench.times[batch][stage].batch.first_seq, BURST + batch);
            assert_int_equal(bench.times[batch][stage].start_ns != 0, wants_starts);
        }
    }
    close_bench();
    return calls;
}

static void every_time_names_its_batch_and_only_wanted_starts_cost_a_call(UNUSED_STATE)
{
    /* A stage has its work, three records, a query and a reading. A batch has also two waits and
     * one more query. The first two stages of the first batch share an event. */
    const uint64_t calls = BURST * (BACKEND_STAGE_COUNT * 6 + 3) - 1;
    assert_int_equal(calls_for_a_burst(false), calls);
    assert_int_equal(calls_for_a_burst(true), calls + BURST * BACKEND_STAGE_COUNT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_stage_starts_when_its_stream_reaches_it),
        cmocka_unit_test(also_after_a_day_without_a_frame),
        cmocka_unit_test(clocks_that_drift_are_never_more_than_a_second_of_it_apart),
        cmocka_unit_test(an_anchor_that_is_reached_late_moves_no_start),
        cmocka_unit_test(before_the_first_anchor_a_stage_starts_when_it_was_queued),
        cmocka_unit_test(every_time_names_its_batch_and_only_wanted_starts_cost_a_call),
    };
    return cmocka_run_group_tests_name("starts", tests, NULL, NULL);
}
