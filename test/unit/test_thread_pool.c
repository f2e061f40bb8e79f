#include "test/unit/unit.h"

#include <stdatomic.h>
#include <unistd.h>

#include "base/thread_pool.h"

/* Plain memory, so that TSan sees whether the caller's reads come after the workers' writes. */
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
        struct thread_pool *pool = thread_pool_create(size, &err);
        REQUIRE(pool);
        for (size_t round = 0; round < 1000; round++) {
            unsigned visits[40] = {0};
            size_t count = round % COUNT_OF(visits);
            if (round % 50 == 0)
                usleep(1000); /* The workers fall asleep. */
            thread_pool_run(pool, count_visit, visits, count);
            for (size_t i = 0; i < COUNT_OF(visits); i++)
                assert_int_equal(visits[i], i < count);
        }
        thread_pool_destroy(pool);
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
    usleep((useconds_t)index * 1000); /* So that the caller has to wait. */
}

static void all_members_work_at_once_also_after_sleeping(UNUSED_STATE)
{
    struct error err;
    struct thread_pool *pool = thread_pool_create(3, &err);
    REQUIRE(pool);
    for (int round = 0; round < 20; round++) {
        atomic_uint absent = 3;
        thread_pool_run(pool, await_the_others, &absent, 3);
        for (uint32_t worker = 0; worker < 2; worker++) {
            struct busy_time busy = thread_pool_take_busy_time(pool, worker);
            assert_true(busy.start_ns > 0 && busy.end_ns > busy.start_ns);
            assert_int_equal(thread_pool_take_busy_time(pool, worker).end_ns, 0);
        }
        usleep(1000);
    }
    thread_pool_destroy(pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_task_runs_once_and_is_over_at_the_return),
        cmocka_unit_test(all_members_work_at_once_also_after_sleeping),
    };
    return cmocka_run_group_tests_name("thread_pool", tests, NULL, NULL);
}
