#include "pipeline/results.h"

#include <stdlib.h>

#include "base/memory.h"

/* Beyond what the batches in flight need, this much rides out a hiccup of the event loop. */
#define SPARE_BYTES MIB
enum { MOST_SPARE_RESULTS = 64 };

struct results *results_create(uint32_t record_bytes, size_t rule_count, uint32_t fewest,
                               const struct wake *producer, const struct wake *consumer,
                               struct error *err)
{
    struct results *results = memory_new(1, sizeof *results, "the result queue", err);
    if (!results)
        return NULL;
    results->record_bytes = record_bytes;
    results->slot_bytes = round_up(offsetof(struct result, record) + record_bytes +
                                       rule_count * sizeof(struct rule_change),
                                   64);
    uint32_t capacity =
        fewest + (uint32_t)MIN(SPARE_BYTES / results->slot_bytes, MOST_SPARE_RESULTS);
    queue_init(&results->queue, capacity, producer, consumer);
    results->slots = memory_map(capacity * results->slot_bytes, "the result queue", err);
    if (results->slots)
        return results;
    free(results);
    return NULL;
}

void results_destroy(struct results *results)
{
    if (results)
        memory_unmap(results->slots, results->queue.capacity * results->slot_bytes);
    free(results);
}

void results_start_at(struct results *results, uint64_t first)
{
    results->queue.pushed = results->queue.popped = first;
}

struct result *results_at(const struct results *results, uint64_t item)
{
    return (struct result *)(results->slots +
                             queue_slot(&results->queue, item) * results->slot_bytes);
}

struct rule_change *results_changes_at(const struct results *results, uint64_t item)
{
    return (struct rule_change *)((uint8_t *)&results_at(results, item)->record +
                                  results->record_bytes);
}
