#include "test/unit/unit.h"

#include "base/clock.h"
#include "pipeline/pacer.h"
#include "pipeline/seq_tracker.h"

static void expect_gap(struct seq_tracker *tracker, const uint64_t *lost, struct gap expected)
{
    struct gap gap;
    REQUIRE(seq_tracker_take_gap(tracker, lost, &gap));
    assert_true(gap.seq == expected.seq && gap.count == expected.count &&
                gap.cause == expected.cause);
}

static void totals_become_one_gap_for_each_cause_and_only_once(UNUSED_STATE)
{
    struct seq_tracker tracker = {0};
    struct gap gap;
    seq_tracker_take_frame(&tracker, 0);
    expect_gap(&tracker, (uint64_t[]){0, 2}, (struct gap){1, 2, CAUSE_RING_FULL});

    const uint64_t lost[] = {4, 3};
    expect_gap(&tracker, lost, (struct gap){3, 4, CAUSE_CAMERA});
    expect_gap(&tracker, lost, (struct gap){7, 1, CAUSE_RING_FULL});
    assert_false(seq_tracker_take_gap(&tracker, lost, &gap));
    seq_tracker_take_frame(&tracker, 8);
    assert_int_equal(tracker.frames, 2);
}

static void due_times_do_not_drift_and_a_second_late_is_lost(UNUSED_STATE)
{
    struct pacer pacer = {.fps = 30000.0 / 1001};
    bool is_lost;
    int64_t due_ns = 77;
    for (int frame = 0; frame <= 300000; frame++) {
        due_ns = pacer_next(&pacer, due_ns, &is_lost);
        assert_false(is_lost);
    }
    assert_in_range(due_ns, 76 + 10010 * NS_PER_S, 78 + 10010 * NS_PER_S);

    assert_true(pacer_next(&pacer, due_ns + 2 * NS_PER_S, &is_lost) < due_ns + NS_PER_S);
    assert_true(is_lost);
}

static void a_late_stream_moves_the_schedule_and_loses_nothing(UNUSED_STATE)
{
    struct pacer pacer = {.fps = 100, .is_stream = true};
    bool is_lost;
    assert_int_equal(pacer_next(&pacer, 0, &is_lost), 0);
    assert_int_equal(pacer_next(&pacer, 5 * NS_PER_S, &is_lost), 5 * NS_PER_S);
    assert_false(is_lost);
    assert_int_equal(pacer_next(&pacer, 5 * NS_PER_S, &is_lost), 5010 * NS_PER_MS);
}

/* The age of the last of 200 frames at 500 Hz. From frame 50 on they come 60 ms late, and make up
 * for `gain_ns` each. `shift_ns` is how far the schedule has moved. */
static int64_t age_after_a_pause(int64_t gain_ns, int64_t *shift_ns)
{
    struct pacer pacer = {.fps = 500, .is_stream = true};
    int64_t now_ns = 0, due_ns = 0;
    for (int64_t frame = 0; frame < 200; frame++) {
        bool is_lost;
        int64_t late_ns = frame < 50 ? 0 : MAX(60 * NS_PER_MS - (frame - 50) * gain_ns, 0);
        now_ns = MAX(frame * 2 * NS_PER_MS + late_ns, due_ns);
        due_ns = pacer_next(&pacer, now_ns, &is_lost);
        *shift_ns = due_ns - frame * 2 * NS_PER_MS;
    }
    return MAX(now_ns - due_ns, 0);
}

static void a_short_pause_moves_the_schedule_unless_the_stream_catches_up(UNUSED_STATE)
{
    int64_t shift_ns;
    assert_int_equal(age_after_a_pause(0, &shift_ns), 0);
    assert_int_equal(shift_ns, 60 * NS_PER_MS);
    assert_int_equal(age_after_a_pause(NS_PER_MS, &shift_ns), 0);
    assert_int_equal(shift_ns, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(totals_become_one_gap_for_each_cause_and_only_once),
        cmocka_unit_test(due_times_do_not_drift_and_a_second_late_is_lost),
        cmocka_unit_test(a_late_stream_moves_the_schedule_and_loses_nothing),
        cmocka_unit_test(a_short_pause_moves_the_schedule_unless_the_stream_catches_up),
    };
    return cmocka_run_group_tests_name("accounting", tests, NULL, NULL);
}
