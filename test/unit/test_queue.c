#include "test/unit/unit.h"

#include "base/queue.h"
#include "base/thread.h"

enum { CAPACITY = 5, ITEM_COUNT = 20000 };

struct fixture {
    struct wake producer, consumer;
    struct queue queue;
    uint64_t items[CAPACITY];
};

static int create_queue(void **state)
{
    static struct fixture fixture;
    struct error err;
    queue_init(&fixture.queue, CAPACITY, &fixture.producer, &fixture.consumer);
    *state = &fixture;
    return wake_open(&fixture.producer, &err) && wake_open(&fixture.consumer, &err) ? 0 : -1;
}

static int destroy_queue(void **state)
{
    struct fixture *fixture = *state;
    wake_close(&fixture->producer);
    wake_close(&fixture->consumer);
    return 0;
}

static bool was_signalled(const struct wake *wake)
{
    bool is_readable = wake_wait(&(struct wake){.fd = -1}, wake->fd, 0);
    wake_clear(wake);
    return is_readable;
}

static void a_pop_wakes_the_producer_only_after_a_refusal(void **state)
{
    struct fixture *fixture = *state;
    assert_true(queue_has_room(&fixture->queue, CAPACITY));
    queue_push(&fixture->queue, CAPACITY);
    assert_true(was_signalled(&fixture->consumer));
    queue_pop(&fixture->queue, 1);
    assert_false(was_signalled(&fixture->producer));

    assert_true(queue_has_room(&fixture->queue, 1));
    assert_false(queue_has_room(&fixture->queue, 2));
    queue_pop(&fixture->queue, 1);
    assert_true(was_signalled(&fixture->producer));
    assert_true(queue_has_room(&fixture->queue, 2));
}

static void produce(void *argument)
{
    struct fixture *fixture = argument;
    for (uint64_t item = 0; item < ITEM_COUNT; item++) {
        while (!queue_has_room(&fixture->queue, 1))
            wake_wait(&fixture->producer, -1, NO_DEADLINE);
        fixture->items[queue_slot(&fixture->queue, item)] = item * 3;
        queue_push(&fixture->queue, 1);
    }
}

static void two_threads_lose_no_item_and_no_wake_up(void **state)
{
    struct fixture *fixture = *state;
    struct thread producer;
    struct error err;
    assert_true(thread_start(&producer, "producer", THREAD_EQUAL, produce, fixture, &err));

    for (uint64_t item = 0; item < ITEM_COUNT; item++) {
        while (queue_pushed(&fixture->queue) == item)
            assert_true(wake_wait(&(struct wake){.fd = -1}, fixture->consumer.fd,
                                  clock_now_ns() + 60 * NS_PER_S) &&
                        was_signalled(&fixture->consumer));
        assert_int_equal(fixture->items[queue_slot(&fixture->queue, item)], item * 3);
        queue_pop(&fixture->queue, 1);
    }
    thread_join(&producer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_pop_wakes_the_producer_only_after_a_refusal, create_queue,
                                        destroy_queue),
        cmocka_unit_test_setup_teardown(two_threads_lose_no_item_and_no_wake_up, create_queue,
                                        destroy_queue),
    };
    return cmocka_run_group_tests_name("queue", tests, NULL, NULL);
}
