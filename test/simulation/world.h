/* Time and threads, both decided by a seed.
 *
 * The daemon's threads are real, but only one runs at a time. It runs until it would block, or is
 * pre-empted at any branch of the code that is compiled for that. The clock moves by a little with
 * each look at it, and jumps when every thread waits. So a seed always gives the same run. */
#pragma once

#include <poll.h>

#include "base/clock.h"
#include "base/common.h"

#define CHECK(condition)                                                                           \
    ((condition) ? (void)0 : world_fail("%s:%d: %s", __FILE__, __LINE__, #condition))

struct world_manner {
    uint32_t branches_per_turn; /* On average; 0 for no pre-emption. */
    uint32_t turns_per_hiccup;  /* A pre-emption that lasts, as on a busy machine; 0 for none. */
};

/* The caller becomes the first thread. */
void world_begin(uint64_t seed);
void world_set_manner(struct world_manner manner);

__attribute__((noreturn)) PRINTF_LIKE(1, 2) void world_fail(const char *format, ...);

uint32_t random_up_to(uint32_t most); /* From 0. */
bool one_in(uint32_t count);          /* Never for 0. */
int64_t random_ns(int64_t most_ns);   /* Each order of magnitude down to a thousandth alike. */

/* Like poll(), until the deadline. */
int world_wait(struct pollfd *fds, size_t count, int64_t deadline_ns);
void world_sleep(int64_t duration_ns);

/* A sleep that holds up the daemon, and the total of such time so far. */
void world_hold_up(int64_t duration_ns);
int64_t world_held_up_ns(void);

/* Calls the handler, if there is one, as a signal would. */
void world_signal(int number);

size_t world_thread_count(void); /* Those not joined, with the first. */
uint64_t world_digest(void);     /* Of all that has been decided. */
