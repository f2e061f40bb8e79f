#include "test/unit/unit.h"

#include <stdatomic.h>
#include <unistd.h>

#include "base/crew.h"

/* Plain memory, so that TSan sees whether the foreman's reads come after the workers' writes. */
static void count_visit(void *visits, size_t index, bool follows_last)
{
    if (follows_last && ((unsigned *)visits)[index - 1] == 0)
        abort();
    ((unsigned *)visits)[index]++;
}

static void each_task_runs_once_and_is_over_at_the_return(UNUSED_STATE)
{
    for (uint32_t size = 1; size <= 5; size++) {
        struct error err;
        struct crew *crew = crew_create(size, &err);
        REQUIRE(crew);
        for (size_t round = 0; round < 1000; round++) {
            unsigned visits[40] = {0};
            size_t count = round % COUNT_OF(visits);
            if (round % 50 == 0)
                usleep(1000); /* The workers fall asleep. */
            crew_run(crew, count_visit, visits, count);
            for (size_t i = 0; i < COUNT_OF(visits); i++)
                assert_int_equal(visits[i], i < count);
        }
        crew_destroy(crew);
    }
}

static void await_the_others(void *absent, size_t index, bool follows_last)
{
    (void)follows_last;
    (*(atomic_uint *)absent)--;
    for (int tries = 0; *(atomic_uint *)absent > 0; tries++) {
        if (tries == 60000)
            abort();
        usleep(1000);
    }
    usleep((useconds_t)index * 1000); /* So that the foreman has to wait. */
}

static void all_members_work_at_once_also_after_sleeping(UNUSED_STATE)
{
    struct error err;
    struct crew *crew = crew_create(3, &err);
    REQUIRE(crew);
    for (int round = 0; round < 20; round++) {
        atomic_uint absent = 3;
        crew_run(crew, await_the_others, &absent, 3);
        for (uint32_t worker = 0; worker < 2; worker++) {
            struct crew_shift shift = crew_take_shift(crew, worker);
            assert_true(shift.start_ns > 0 && shift.end_ns > shift.start_ns);
            assert_int_equal(crew_take_shift(crew, worker).end_ns, 0);
        }
        usleep(1000);
    }
    crew_destroy(crew);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_task_runs_once_and_is_over_at_the_return),
        cmocka_unit_test(all_members_work_at_once_also_after_sleeping),
    };
    return cmocka_run_group_tests_name("crew", tests, NULL, NULL);
}
