/* One frame of W1 with centroid, from the pinned ring to its sums, beside a program that uploads,
 * computes and downloads on one stream and then blocks or spins. This is a model on the stand-in's
 * virtual clock, which the host's clock follows. No time here is a GPU's. */
#include "test/unit/unit.h"

#include <poll.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "cuda/backend.h"
#include "cuda/device.h"
#include "cuda/kernels.h"
#include "test/cudasim/cudasim.h"
#include "test/support/workloads.h"

enum {
    /* Published costs. Every event is charged as a timed one. */
    HOST_FUNCTION_NS = 100000,
    STREAM_WAIT_NS = 3000,
    RECORD_NS = 2500,
    /* Assumed, so that the peers take the 97 and 168 us that they took on an H200. */
    UPLOAD_NS = 63000,
    KERNEL_NS = 18000,
    DOWNLOAD_NS = 12500,
    QUEUEING_CALL_NS = 2500,
    ASKING_CALL_NS = 500,
    WAKE_UP_NS = 71000,
    /* Assumed: a signal to the caller's own wake and the wait that finds it. */
    SIGNAL_NS = 1500,
};

static struct plan *plan;
static int64_t upload_ns;

__typeof__(clock_now_ns) __wrap_clock_now_ns;

int64_t __wrap_clock_now_ns(void)
{
    return cudasim_count().now_ns;
}

static int64_t duration_of(enum cudasim_work work, const void *kernel)
{
    (void)kernel;
    const int64_t durations[CUDASIM_WORK_COUNT] = {
        [CUDASIM_UPLOAD] = upload_ns,     [CUDASIM_KERNEL] = KERNEL_NS,
        [CUDASIM_DOWNLOAD] = DOWNLOAD_NS, [CUDASIM_HOST_FUNCTION] = HOST_FUNCTION_NS,
        [CUDASIM_RECORD] = RECORD_NS,     [CUDASIM_WAIT] = STREAM_WAIT_NS};
    return durations[work];
}

static int64_t cost_of(const char *call)
{
    return strstr(call, "Query") || strstr(call, "Elapsed") ? ASKING_CALL_NS : QUEUEING_CALL_NS;
}

static void let_pass(int64_t duration_ns)
{
    cudasim_run_until(clock_now_ns() + duration_ns);
}

static void reset(int64_t chosen_upload_ns)
{
    upload_ns = chosen_upload_ns;
    cudasim_reset(CUDASIM_DISCRETE, 0, duration_of);
    cudasim_only_count_reads();
}

static int64_t time_peer(bool spins)
{
    reset(UPLOAD_NS);
    struct error err;
    struct device device = {0};
    struct pinned host = {0};
    uint8_t *memory = NULL;
    REQUIRE(device_open(&device, &err) && pinned_allocate(&host, 1, "", &err) &&
            device_allocate(&memory, 1, "", &err));
    cudaStream_t stream = device.streams[0];

    cudasim_charge_calls(cost_of);
    int64_t start_ns = clock_now_ns();
    REQUIRE(!cudaMemcpyAsync(memory, host.host, 1, cudaMemcpyHostToDevice, stream) &&
            device_launch(stream, publish_kernel(), 1, 1, &(struct kernel_job){0}, &err) &&
            !cudaMemcpyAsync(host.host, memory, 1, cudaMemcpyDeviceToHost, stream));
    if (!spins) {
        REQUIRE(!cudaStreamSynchronize(stream));
        let_pass(WAKE_UP_NS);
    }
    while (spins && cudaStreamQuery(stream) == cudaErrorNotReady)
        continue;
    int64_t latency_ns = clock_now_ns() - start_ns;

    device_free(memory);
    pinned_free(&host);
    device_close(&device);
    return latency_ns;
}

struct outcome {
    int64_t latency_ns, awake_ns;
    uint64_t queued[CUDASIM_WORK_COUNT];
    int64_t stage_ns[BACKEND_STAGE_COUNT];
};

static void keep(void *outcome, const struct stage_time *time)
{
    ((struct outcome *)outcome)->stage_ns[time->stage] = time->duration_ns;
}

/* As wake_wait. Returns how long it slept. */
static int64_t await_signal(const struct wake *wake)
{
    int64_t start_ns = clock_now_ns();
    while (poll(&(struct pollfd){.fd = wake->fd, .events = POLLIN}, 1, 0) == 0) {
        REQUIRE(clock_now_ns() - start_ns < 2 * NS_PER_MS);
        let_pass(NS_PER_US);
    }
    wake_clear(wake);
    int64_t slept_ns = clock_now_ns() - start_ns;
    let_pass(slept_ns > 0 ? WAKE_UP_NS : SIGNAL_NS);
    return slept_ns > 0 ? slept_ns + WAKE_UP_NS : 0;
}

static struct outcome run_frame(bool spins, int64_t chosen_upload_ns)
{
    reset(chosen_upload_ns);
    struct error err;
    struct wake wake = {0};
    struct outcome outcome = {0};
    struct backend_listener listener = {keep, NULL, &outcome, spins ? NULL : &wake, .spins = spins};
    struct backend *backend = cuda_backend_create(&(struct cuda_options){0}, &err);
    REQUIRE(backend && wake_open(&wake, &err) &&
            backend->ops->allocate_frames(backend, &plan->plane, 1, &err) &&
            backend_load(backend, plan, 1, &listener, &err));
    wake_clear(&wake);

    cudasim_charge_calls(cost_of);
    struct cudasim_counts before = cudasim_count();
    struct batch_result result;
    enum collect_result collected;
    REQUIRE(backend->ops->submit(backend, (struct batch){0, 1}, &err));
    while ((collected = backend->ops->collect(backend, &result, &err)) == COLLECT_NOTHING)
        outcome.awake_ns -= spins ? 0 : await_signal(&wake);
    REQUIRE(collected == COLLECT_DONE);

    struct cudasim_counts after = cudasim_count();
    outcome.latency_ns = after.now_ns - before.now_ns;
    outcome.awake_ns += outcome.latency_ns;
    for (size_t kind = 0; kind < CUDASIM_WORK_COUNT; kind++)
        outcome.queued[kind] = after.queued[kind] - before.queued[kind];
    assert_true(!spins || after.queued[CUDASIM_HOST_FUNCTION] == 0);
    backend->ops->destroy(backend);
    wake_close(&wake);
    return outcome;
}

static void compare(bool spins, int64_t measured_peer_us, double most)
{
    int64_t peer_ns = time_peer(spins);
    struct outcome outcome = run_frame(spins, UPLOAD_NS);
    double ratio = (double)outcome.latency_ns / (double)peer_ns;
    printf("# modelled: %.1f us, %.2f of the %s peer's %.1f\n",
           (double)outcome.latency_ns / NS_PER_US, ratio, spins ? "spinning" : "blocking",
           (double)peer_ns / NS_PER_US);
    assert_in_range(peer_ns / NS_PER_US, measured_peer_us - 1, measured_peer_us + 1);
    assert_true(ratio <= most);

    const uint64_t queued[CUDASIM_WORK_COUNT] = {
        [CUDASIM_UPLOAD] = 1, [CUDASIM_KERNEL] = 1, [CUDASIM_RECORD] = 5};
    assert_memory_equal(outcome.queued, queued, sizeof queued);
    assert_in_range(outcome.stage_ns[BACKEND_UPLOAD], UPLOAD_NS, UPLOAD_NS + 2 * RECORD_NS);
    assert_in_range(outcome.stage_ns[BACKEND_COMPUTE], KERNEL_NS, KERNEL_NS + RECORD_NS);
}

static void by_default_a_frame_is_quicker_than_with_the_blocking_peer(UNUSED_STATE)
{
    compare(false, 168, 0.9);
}

static void with_busy_poll_it_is_close_to_the_spinning_peer(UNUSED_STATE)
{
    compare(true, 97, 1.1);
}

static void a_slow_frame_is_polled_briefly_and_then_has_one_host_function(UNUSED_STATE)
{
    struct outcome outcome = run_frame(false, NS_PER_MS);
    assert_int_equal(outcome.queued[CUDASIM_HOST_FUNCTION], 1);
    assert_in_range(outcome.awake_ns, 250 * NS_PER_US, 300 * NS_PER_US);
    assert_in_range(outcome.latency_ns, NS_PER_MS, 1250 * NS_PER_US);
}

static void with_busy_poll_it_has_none(UNUSED_STATE)
{
    assert_in_range(run_frame(true, NS_PER_MS).latency_ns, NS_PER_MS, 1050 * NS_PER_US);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(by_default_a_frame_is_quicker_than_with_the_blocking_peer),
        cmocka_unit_test(with_busy_poll_it_is_close_to_the_spinning_peer),
        cmocka_unit_test(a_slow_frame_is_polled_briefly_and_then_has_one_host_function),
        cmocka_unit_test(with_busy_poll_it_has_none),
    };
    struct error err;
    if (!(plan = workload_compile(0, true, &err)))
        return EXIT_FAILURE;
    int failed = cmocka_run_group_tests_name("latency", tests, NULL, NULL);
    plan_destroy(plan);
    return failed;
}
