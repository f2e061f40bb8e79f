/* A thread that reads frames in the ring for the process thread, one at a time. A whole frame takes
 * milliseconds to read if it is large, or in memory that is not cached, as on a TX2.
 *
 * Threads: the process thread makes every call. It must leave `frame` as it is while the reader is
 *          busy, and `done` is signalled when that ends. */
#pragma once

#include "base/thread.h"
#include "frame/ring.h"

typedef void ring_read(const struct ring *ring, uint64_t frame, void *argument);

/* Fill the first two members, with zeros after them. */
struct ring_reader {
    const struct ring *ring;
    const struct wake *done;

    struct thread thread;
    struct wake work;
    atomic_bool is_busy, should_stop;
    uint64_t frame;
    ring_read *read;
    void *argument;
};

/* Close it whatever the result. That waits for a read in progress, and may be done again. */
MUST_USE bool ring_reader_open(struct ring_reader *reader, struct error *err);
void ring_reader_close(struct ring_reader *reader);

/* Only while it is not busy. */
void ring_reader_start(struct ring_reader *reader, uint64_t frame, ring_read *read, void *argument);
