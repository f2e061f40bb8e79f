#include "test/unit/unit.h"

#include "base/common.h"
#include "base/random.h"
#include "measure/centroid/angle.h"

static void the_axes_and_diagonals_are_exact(UNUSED_STATE)
{
    const double cases[][3] = {{0, 0, 0},    {0, 3, 0},    {3, 3, 45},
                               {3, 0, 90},   {3, -3, 135}, {0, -3, 180},
                               {-3, 3, -45}, {-3, 0, -90}, {-3, -3, -135}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_true(angle_deg(cases[i][0], cases[i][1]) == cases[i][2]);
}

static void any_other_angle_equals_the_c_librarys(UNUSED_STATE)
{
    uint64_t random = 1;
    for (int i = 0; i < 200000; i++) {
        double x = (double)(int64_t)random_next(&random), y = (double)(int64_t)random_next(&random);
        if (i % 4 == 0)
            y = ldexp(y, (int)random_below(&random, 220) - 110);
        double expected = atan2(y, x) * (180 / M_PI);
        assert_true(fabs(angle_deg(y, x) - expected) <= 1e-15 * fabs(expected));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_axes_and_diagonals_are_exact),
        cmocka_unit_test(any_other_angle_equals_the_c_librarys),
    };
    return cmocka_run_group_tests_name("angle", tests, NULL, NULL);
}
