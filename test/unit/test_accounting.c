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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(totals_become_one_gap_for_each_cause_and_only_once),
        cmocka_unit_test(due_times_do_not_drift_and_a_second_late_is_lost),
        cmocka_unit_test(a_late_stream_moves_the_schedule_and_loses_nothing),
    };
    return cmocka_run_group_tests_name("accounting", tests, NULL, NULL);
}
