#include "base/clock.h"
#include "source/timestamps.h"
#include "test/unit/unit.h"

#define START_NS (1000 * NS_PER_S)
#define PERIOD_NS (2 * NS_PER_MS)

/* The frames lost before one that was exposed at `period` and is dequeued `age` periods later. */
static uint64_t lost_before(struct timestamps *stamps, int64_t period, int64_t age)
{
    int64_t stamp_ns = START_NS + period * PERIOD_NS, now_ns = stamp_ns + age * PERIOD_NS;
    struct frame_ref frame;
    timestamps_interpret(
        stamps, (struct timestamps_reading){stamps->last_sequence + 1, stamp_ns, now_ns, now_ns},
        &frame);
    assert_int_equal(frame.mono_ns, stamp_ns);
    return frame.lost_before;
}

static struct timestamps settled(void)
{
    struct timestamps stamps = {.fps = 500, .counts_by_time = true};
    for (int period = -20; period <= 0; period++)
        assert_int_equal(lost_before(&stamps, period, 2), 0);
    return stamps;
}

static void a_reader_that_stays_too_slow_keeps_losing_frames(UNUSED_STATE)
{
    struct timestamps stamps = settled();
    for (int period = 3; period < 300; period += 3)
        assert_int_equal(lost_before(&stamps, period, 30), 2);
}

static void a_sensor_that_slows_down_is_soon_believed(UNUSED_STATE)
{
    for (int64_t slowdown = 2; slowdown < 10; slowdown++) {
        struct timestamps stamps = settled();
        for (int64_t frame = 1; frame < 60; frame++)
            assert_int_equal(lost_before(&stamps, frame * slowdown, 3 * slowdown),
                             frame <= 5 ? slowdown - 1 : 0);
    }
}

static void a_burst_is_not_taken_for_the_period(UNUSED_STATE)
{
    struct timestamps stamps = {.fps = 5, .counts_by_time = true, .has_bursts = true};
    for (int period = -30; period <= 0; period++)
        lost_before(&stamps, period, 0);
    for (int period = 100; period <= 500; period += 100)
        assert_int_equal(lost_before(&stamps, period, 0), 0);
    assert_int_equal(lost_before(&stamps, 800, 0), 2);
}

static void a_clock_that_jumps_loses_nothing(UNUSED_STATE)
{
    struct timestamps stamps = settled();
    assert_int_equal(lost_before(&stamps, 1000000, 2), 0);
    assert_int_equal(lost_before(&stamps, 1000001, 2), 0);
}

static void capture_times_never_go_back(UNUSED_STATE)
{
    struct timestamps stamps = settled();
    struct frame_ref frame;
    int64_t now_ns = START_NS + 5 * PERIOD_NS;
    timestamps_interpret(&stamps, (struct timestamps_reading){0, START_NS - 1, now_ns, now_ns},
                         &frame);
    assert_int_equal(frame.mono_ns, now_ns);
    assert_int_equal(frame.lost_before, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reader_that_stays_too_slow_keeps_losing_frames),
        cmocka_unit_test(a_sensor_that_slows_down_is_soon_believed),
        cmocka_unit_test(a_burst_is_not_taken_for_the_period),
        cmocka_unit_test(a_clock_that_jumps_loses_nothing),
        cmocka_unit_test(capture_times_never_go_back),
    };
    return cmocka_run_group_tests_name("timestamps", tests, NULL, NULL);
}
