/* The documented behaviour of streams and events that the back end relies on. This file uses
 * nothing of the stand-in's, so it can also be linked to the real runtime, to check the stand-in.
 */
#include "test/unit/unit.h"

#include <stdatomic.h>
#include <unistd.h>

#include "cuda/device.h"

static struct device device;
static cudaEvent_t first, second, untimed;
static atomic_bool is_released;

#define OK(call) assert_int_equal(call, cudaSuccess)

static int set_up(UNUSED_STATE)
{
    struct error err;
    device = (struct device){0};
    is_released = false;
    return !device_open(&device, &err) || cudaEventCreate(&first) || cudaEventCreate(&second) ||
           cudaEventCreateWithFlags(&untimed, cudaEventDisableTiming);
}

static int tear_down(UNUSED_STATE)
{
    is_released = true;
    int failed = cudaDeviceSynchronize() || cudaEventDestroy(first) || cudaEventDestroy(second) ||
                 cudaEventDestroy(untimed);
    device_close(&device);
    return failed;
}

static void CUDART_CB hold_the_stream(void *unused)
{
    (void)unused;
    while (!is_released)
        usleep(100);
}

static void an_event_that_was_never_recorded_is_complete_but_has_no_time(UNUSED_STATE)
{
    float ms;
    OK(cudaEventQuery(first));
    assert_int_equal(cudaEventElapsedTime(&ms, first, second), cudaErrorInvalidResourceHandle);
    OK(cudaStreamWaitEvent(device.streams[0], first, 0));
    OK(cudaStreamSynchronize(device.streams[0]));
}

static void an_event_without_timing_has_no_time(UNUSED_STATE)
{
    float ms;
    OK(cudaEventRecord(first, device.streams[0]));
    OK(cudaEventRecord(untimed, device.streams[0]));
    OK(cudaEventSynchronize(untimed));
    assert_int_equal(cudaEventElapsedTime(&ms, first, untimed), cudaErrorInvalidResourceHandle);
}

static void a_host_function_holds_up_its_stream_and_those_that_wait_for_it(UNUSED_STATE)
{
    float ms = -1;
    OK(cudaLaunchHostFunc(device.streams[0], hold_the_stream, NULL));
    OK(cudaEventRecord(first, device.streams[0]));
    OK(cudaStreamWaitEvent(device.streams[1], first, 0));
    OK(cudaEventRecord(second, device.streams[1]));
    usleep(20000);
    assert_int_equal(cudaEventQuery(first), cudaErrorNotReady);
    assert_int_equal(cudaStreamQuery(device.streams[1]), cudaErrorNotReady);
    assert_int_equal(cudaEventElapsedTime(&ms, first, second), cudaErrorNotReady);

    is_released = true;
    OK(cudaEventSynchronize(second));
    OK(cudaEventElapsedTime(&ms, first, second));
    assert_true(ms >= 0);
}

static void a_wait_keeps_the_recording_that_it_found(UNUSED_STATE)
{
    OK(cudaEventRecord(first, device.streams[0]));
    OK(cudaStreamWaitEvent(device.streams[1], first, 0));
    OK(cudaEventRecord(second, device.streams[1]));
    /* Now the event lies behind its own waiter: a wait that followed it would never end. */
    OK(cudaStreamWaitEvent(device.streams[0], second, 0));
    OK(cudaEventRecord(first, device.streams[0]));
    OK(cudaEventSynchronize(first));
    OK(cudaEventQuery(second));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(an_event_that_was_never_recorded_is_complete_but_has_no_time),
        TEST(an_event_without_timing_has_no_time),
        TEST(a_host_function_holds_up_its_stream_and_those_that_wait_for_it),
        TEST(a_wait_keeps_the_recording_that_it_found),
    };
    return cmocka_run_group_tests_name("semantics", tests, NULL, NULL);
}
