#include "test/unit/unit.h"

#include "base/thread.h"
#include "telemetry/latency.h"

static struct latency_meter meter;
static struct latency_histogram histogram;

static void quantiles_are_never_low_and_within_a_64th(UNUSED_STATE)
{
    for (int64_t unit_ns = 1; unit_ns <= NS_PER_S; unit_ns *= 7) {
        for (int64_t i = 1; i <= 1000; i++)
            latency_record(&meter, i * unit_ns);
        latency_drain(&meter, &histogram);

        assert_int_equal(histogram.total, 1000);
        for (unsigned per_mille = 1; per_mille < 1000; per_mille++) {
            int64_t exact_ns = per_mille * unit_ns;
            assert_in_range(latency_quantile_ns(&histogram, per_mille), exact_ns,
                            exact_ns + exact_ns / 64);
        }
        assert_int_equal(latency_quantile_ns(&histogram, 1000), 1000 * unit_ns);
    }
}

static void a_drain_starts_afresh_and_a_merge_keeps_all(UNUSED_STATE)
{
    static struct latency_histogram sum;
    const int64_t samples[] = {INT64_MAX, -5, 40};
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        latency_record(&meter, samples[i]);
        latency_drain(&meter, &histogram);
        assert_int_equal(histogram.total, 1);
        assert_int_equal(latency_quantile_ns(&histogram, 500), MAX(samples[i], 0));
        latency_merge(&sum, &histogram);
    }
    assert_int_equal(latency_quantile_ns(&sum, 500), 40);
    assert_int_equal(latency_quantile_ns(&sum, 1000), INT64_MAX);

    latency_drain(&meter, &histogram);
    assert_int_equal(latency_quantile_ns(&histogram, 990), 0);
}

enum { SAMPLE_COUNT = 200000 };

static void record_many(void *is_done)
{
    for (int64_t i = 0; i < SAMPLE_COUNT; i++)
        latency_record(&meter, i % 300);
    *(atomic_bool *)is_done = true;
}

static void draining_while_another_thread_records_loses_no_sample(UNUSED_STATE)
{
    struct thread recorder;
    struct error err;
    atomic_bool is_done = false;
    assert_true(thread_start(&recorder, "recorder", THREAD_EQUAL, record_many, &is_done, &err));
    uint64_t total = 0;
    for (bool is_last = false; !is_last; total += histogram.total) {
        is_last = is_done;
        latency_drain(&meter, &histogram);
    }
    thread_join(&recorder);
    assert_int_equal(total, SAMPLE_COUNT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quantiles_are_never_low_and_within_a_64th),
        cmocka_unit_test(a_drain_starts_afresh_and_a_merge_keeps_all),
        cmocka_unit_test(draining_while_another_thread_records_loses_no_sample),
    };
    return cmocka_run_group_tests_name("latency", tests, NULL, NULL);
}
