#include "base/clock.h"
#include "source/genicam/stamps.h"
#include "test/unit/unit.h"

static struct frame_ref take(struct stamps *stamps, uint64_t id, int64_t camera_ns,
                             int64_t arrival_ns)
{
    struct frame_ref frame = {0};
    stamps_interpret(stamps, (struct stamps_reading){id, (uint64_t)camera_ns, arrival_ns}, &frame);
    return frame;
}

static void gaps_are_exact_across_the_wrap_and_a_reset_is_none(UNUSED_STATE)
{
    static const struct {
        uint64_t from, to, damaged, lost;
        bool is_usb, has_rebooted;
    } cases[] = {
        {7, 8, 0, 0},
        {7, 12, 0, 4},
        {7, 12, 3, 1},
        {7, 8, 1, 0},
        {65535, 1, 0, 0},
        {65533, 3, 0, 4},
        {65534, 1, 1, 0},
        {65535, 65537, 0, 1},
        {0, 0, 0, 0},
        {5000, 1, 0, 0},
        {100000, 1, 0, 0},
        {1, UINT64_MAX, 0, 0},
        {65000, 1, 0, 0, .is_usb = true},
        {65000, 1, 0, 0, .has_rebooted = true},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct stamps stamps = {.has_short_ids = !cases[i].is_usb};
        assert_int_equal(take(&stamps, cases[i].from, 1000, 1000).lost_before, 0);
        for (uint64_t j = 0; j < cases[i].damaged; j++)
            stamps_note_damaged(&stamps);
        struct frame_ref frame = take(&stamps, cases[i].to, cases[i].has_rebooted ? 1 : 2000, 2000);
        assert_int_equal(frame.lost_before, cases[i].lost);
    }
}

static void times_follow_a_drifting_camera_and_not_the_delays(UNUSED_STATE)
{
    for (int64_t drift_ppm = -100; drift_ppm <= 100; drift_ppm += 100) {
        struct stamps stamps = {0};
        for (int64_t i = 0; i < 100000; i++) {
            int64_t true_ns = NS_PER_S + i * 2 * NS_PER_MS;
            int64_t camera_ns = 777 * NS_PER_S + true_ns + true_ns * drift_ppm / 1000000;
            int64_t delay_ns = i * 37 % 50 * 100 * NS_PER_US; /* 0 for every 50th frame. */
            struct frame_ref frame = take(&stamps, (uint64_t)i + 1, camera_ns, true_ns + delay_ns);
            assert_in_range(frame.mono_ns, true_ns, true_ns + 30 * NS_PER_US);
        }
    }
}

static void a_clock_that_jumps_or_stands_gives_the_arrival(UNUSED_STATE)
{
    const int64_t camera_s[] = {100, 0, 5000, 5000, 1};
    struct stamps stamps = {0};
    for (size_t i = 0; i < COUNT_OF(camera_s); i++) {
        int64_t arrival_ns = (int64_t)(i + 1) * NS_PER_S;
        assert_int_equal(take(&stamps, i + 1, camera_s[i] * NS_PER_S, arrival_ns).mono_ns,
                         arrival_ns);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gaps_are_exact_across_the_wrap_and_a_reset_is_none),
        cmocka_unit_test(times_follow_a_drifting_camera_and_not_the_delays),
        cmocka_unit_test(a_clock_that_jumps_or_stands_gives_the_arrival),
    };
    return cmocka_run_group_tests_name("genicam_stamps", tests, NULL, NULL);
}
