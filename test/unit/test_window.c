#include "test/unit/unit.h"

#include <math.h>

#include "base/random.h"
#include "calc/window.h"

static struct window *create(uint32_t length)
{
    struct error err;
    struct window *window = window_create(length, &err);
    REQUIRE(window);
    return window;
}

static void every_length_equals_two_plain_passes(UNUSED_STATE)
{
    uint64_t random = 1;
    double values[400];
    for (size_t i = 0; i < COUNT_OF(values); i++)
        values[i] = i == 150 ? NAN : (double)random_below(&random, 65536);

    for (uint32_t length = 1; length <= 70; length++) {
        struct window *means = create(length), *deviations = create(length);
        for (size_t end = 1; end <= COUNT_OF(values); end++) {
            double sum = end < length ? NAN : 0, squares = sum;
            for (size_t i = end - MIN(end, length); i < end; i++)
                sum += values[i];
            for (size_t i = end - MIN(end, length); i < end; i++)
                squares += pow(values[i] - sum / length, 2);
            double mean = window_mean(means, values[end - 1]);
            double std = window_std(deviations, values[end - 1]);
            assert_true(isnan(sum) ? isnan(mean) && isnan(std)
                                   : mean == sum / length &&
                                         fabs(std - sqrt(squares / length)) <= 1e-13 * std);
        }
        window_release(means);
        window_release(deviations);
    }
}

/* So there is no drift, however long the past is. */
static void the_past_leaves_not_one_bit(UNUSED_STATE)
{
    enum { LENGTH = 1000 };
    uint64_t random = 1;
    struct window *old = create(LENGTH), *fresh = create(LENGTH);
    for (int i = 0; i < 300 * LENGTH; i++)
        window_std(old, ldexp((double)random_next(&random), (int)random_below(&random, 300)));
    for (int i = 1; i <= 3 * LENGTH; i++) {
        double value = (double)random_next(&random) * 1e-30;
        double with_past = window_std(old, value), without = window_std(fresh, value);
        assert_true(i < LENGTH ? isnan(without) : with_past == without);
    }
    window_release(old);
    window_release(fresh);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_length_equals_two_plain_passes),
        cmocka_unit_test(the_past_leaves_not_one_bit),
    };
    return cmocka_run_group_tests_name("window", tests, NULL, NULL);
}
