#include "base/random.h"
#include "source/v4l2/stream.h"
#include "test/unit/unit.h"

struct rig {
    struct wake wake;
    struct ring *ring;
    struct userptr_pool pool;
    uint8_t *drivers[STREAM_MOST_BUFFERS]; /* What the driver has, by index. */
    uint32_t oldest;
};

static void open_rig(struct rig *rig, uint32_t slot_count)
{
    static uint8_t pixels[64 * 2 * PLANE_ALIGNMENT];
    struct plane plane = plane_make(1, 1, 1);
    struct error err;
    *rig = (struct rig){0};
    REQUIRE(wake_open(&rig->wake, &err));
    rig->ring = ring_create(&plane, pixels, slot_count, &rig->wake, &rig->wake, &err);
    REQUIRE(rig->ring && userptr_pool_open(&rig->pool, rig->ring, 8, &err));
}

static void close_rig(struct rig *rig)
{
    userptr_pool_close(&rig->pool);
    free(rig->ring);
    wake_close(&rig->wake);
}

static void assert_not_the_drivers(const struct rig *rig, const uint8_t *memory)
{
    for (size_t i = 0; i < STREAM_MOST_BUFFERS; i++)
        assert_ptr_not_equal(rig->drivers[i], memory);
}

/* Returns whether the frame arrived in the slot in which it is wanted. */
static bool capture(struct rig *rig, bool is_damaged)
{
    struct queue *queue = &rig->ring->queue;
    uint32_t index;
    for (uint8_t *memory; (memory = userptr_pool_next(&rig->pool, rig->ring, &index));) {
        assert_not_the_drivers(rig, memory);
        rig->drivers[index] = memory;
    }
    for (uint64_t frame = queue_popped(queue); frame < queue_pushed(queue); frame++)
        assert_not_the_drivers(rig, ring_pixels(rig->ring, frame));

    index = rig->oldest++ % rig->pool.limit;
    assert_null(userptr_pool_return(&rig->pool, (index + 1) % rig->pool.limit));
    uint8_t *filled = userptr_pool_return(&rig->pool, index);
    assert_ptr_equal(filled, rig->drivers[index]);
    rig->drivers[index] = NULL;

    uint8_t *head = ring_pixels(rig->ring, queue_pushed(queue));
    if (is_damaged || !queue_has_room(queue, 1))
        return false;
    assert_not_the_drivers(rig, head);
    queue_push(queue, 1);
    return filled == head;
}

static void pop_up_to(struct rig *rig, uint64_t most)
{
    struct queue *queue = &rig->ring->queue;
    uint64_t waiting = queue_pushed(queue) - queue_popped(queue);
    queue_pop(queue, (uint32_t)MIN(waiting, most));
}

static void no_slot_is_shared_and_copying_ends_after_any_trouble(UNUSED_STATE)
{
    uint64_t seed = 1;
    for (uint32_t slot_count = 4; slot_count <= 64; slot_count++) {
        struct rig rig;
        open_rig(&rig, slot_count);
        for (int i = 0; i < 2000; i++) {
            capture(&rig, random_next(&seed) % 5 == 0);
            pop_up_to(&rig, random_next(&seed) % (i / 200 % 2 ? 2 : 4));
        }
        for (uint32_t i = 0; i < 100; i++) {
            pop_up_to(&rig, slot_count);
            bool is_in_place = capture(&rig, false);
            assert_true(is_in_place || i < 2 * rig.pool.limit);
        }
        close_rig(&rig);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_slot_is_shared_and_copying_ends_after_any_trouble),
    };
    return cmocka_run_group_tests_name("userptr_pool", tests, NULL, NULL);
}
