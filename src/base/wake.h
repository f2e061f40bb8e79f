/* Wakes one sleeping thread through an eventfd. A signal sent before the sleep is not lost.
 *
 * Threads: any thread signals, without blocking or allocating. One thread waits. */
#pragma once

#include "base/error.h"

/* All zeros is a closed wake. */
struct wake {
    int fd;
    bool is_open;
    bool spins; /* wake_wait polls in a loop, and never sleeps. */
};

MUST_USE bool wake_open(struct wake *wake, struct error *err);
void wake_close(struct wake *wake);

void wake_signal(const struct wake *wake);

/* For a waiter that polls `fd` itself: call this before looking for work. */
void wake_clear(const struct wake *wake);

/* Sleeps until a signal, the deadline, or until `other_fd` (-1 for none) can be read or has
 * failed. True in that last case. */
bool wake_wait(const struct wake *wake, int other_fd, int64_t deadline_ns);
