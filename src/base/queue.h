/* The bookkeeping of a bounded queue whose owner keeps the items. Items are numbered from 0 for
 * ever; item N lives in slot `N % capacity`.
 *
 * Threads:   one producer, one consumer. No lock and no allocation.
 * Ownership: a slot is the producer's until pushed, then the consumer's until popped.
 * When full: queue_has_room says no, and the producer is woken by the next pop. */
#pragma once

#include <stdatomic.h>

#include "base/wake.h"

struct queue {
    uint32_t capacity;
    const struct wake *producer, *consumer;
    _Atomic uint64_t pushed, popped;
    atomic_bool room_wanted;
};

/* A wake may be NULL, for a side that never waits for the other. */
void queue_init(struct queue *queue, uint32_t capacity, const struct wake *producer,
                const struct wake *consumer);

/* Producer. */
MUST_USE bool queue_has_room(struct queue *queue, uint32_t count);
void queue_push(struct queue *queue, uint32_t count);
void queue_push_quietly(struct queue *queue, uint32_t count); /* It wakes nobody. */

/* Consumer. */
void queue_pop(struct queue *queue, uint32_t count);

/* Any thread. The items from queue_popped up to queue_pushed are in the queue. */
uint64_t queue_pushed(const struct queue *queue);
uint64_t queue_popped(const struct queue *queue);

static inline uint32_t queue_slot(const struct queue *queue, uint64_t item)
{
    return (uint32_t)(item % queue->capacity);
}
