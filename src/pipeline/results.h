/* Carries frame records from the process thread to the event loop, in memory made at start-up.
 *
 * Threads:   the process thread fills slots and pushes `queue`; the event loop pops it.
 * When full: no batch is submitted. That fills the ring, which is where frames are dropped. */
#pragma once

#include "frame/ring.h"

struct result {
    struct frame_stamp stamp;
    struct record_header record; /* The fields follow it. */
};

struct results {
    struct queue queue;
    size_t slot_bytes;
    uint8_t *slots;
};

/* `results` starts as all zeros. It gets room for `fewest` results, and more if they are small. */
MUST_USE bool results_open(struct results *results, uint32_t record_bytes, uint32_t fewest,
                           const struct wake *producer, const struct wake *consumer,
                           struct error *err);
void results_close(struct results *results);

/* By the queue's item number. */
struct result *results_at(const struct results *results, uint64_t item);
