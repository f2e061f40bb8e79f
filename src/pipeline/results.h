/* Carries frame records from the process thread to the event loop, in memory made for each job.
 *
 * Threads:   the process thread fills slots and pushes `queue`; the event loop pops it.
 * When full: no batch is submitted. That fills the ring, which is where frames are dropped. */
#pragma once

#include "alarm/rules.h"
#include "frame/ring.h"

struct result {
    struct frame_stamp stamp;
    bool has_events;
    struct record_header record; /* The fields follow it, and then a change for each rule. */
};

struct results {
    struct queue queue;
    size_t record_bytes, slot_bytes;
    uint8_t *slots;
};

/* With room for `fewest` results, and more if they are small. */
MUST_USE struct results *results_create(uint32_t record_bytes, size_t rule_count, uint32_t fewest,
                                        const struct wake *producer, const struct wake *consumer,
                                        struct error *err);
void results_destroy(struct results *results); /* Accepts NULL. */

/* Before its first use: makes items count from `first`. */
void results_start_at(struct results *results, uint64_t first);

/* By the queue's item number. */
struct result *results_at(const struct results *results, uint64_t item);

/* Which rules that frame has changed. */
struct rule_change *results_changes_at(const struct results *results, uint64_t item);
