#include "base/queue.h"

void queue_init(struct queue *queue, uint32_t capacity, const struct wake *producer,
                const struct wake *consumer)
{
    *queue = (struct queue){.capacity = capacity, .producer = producer, .consumer = consumer};
}

uint64_t queue_pushed(const struct queue *queue)
{
    return atomic_load(&queue->pushed);
}

uint64_t queue_popped(const struct queue *queue)
{
    return atomic_load(&queue->popped);
}

static bool fits(const struct queue *queue, uint32_t count)
{
    return queue_pushed(queue) - queue_popped(queue) + count <= queue->capacity;
}

bool queue_has_room(struct queue *queue, uint32_t count)
{
    if (fits(queue, count))
        return true;
    /* Check again after setting the flag: a pop before that sends no wake-up. */
    atomic_store(&queue->room_wanted, true);
    return fits(queue, count);
}

void queue_push_quietly(struct queue *queue, uint32_t count)
{
    atomic_fetch_add(&queue->pushed, count);
}

void queue_push(struct queue *queue, uint32_t count)
{
    queue_push_quietly(queue, count);
    if (queue->consumer)
        wake_signal(queue->consumer);
}

void queue_pop(struct queue *queue, uint32_t count)
{
    atomic_fetch_add(&queue->popped, count);
    if (atomic_exchange(&queue->room_wanted, false) && queue->producer)
        wake_signal(queue->producer);
}
