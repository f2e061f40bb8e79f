/* Threads that share one thread's work. That thread, the foreman, starts at once, and the workers
 * join in as they wake. So a worker that is slow to wake costs nothing but its help.
 *
 * Threads: every call is the foreman's. crew_run takes no lock and allocates nothing. */
#pragma once

#include "base/error.h"

struct crew;

/* With `follows_last`, the same thread has just run the index before, and has its data at hand. */
typedef void crew_task(void *context, size_t index, bool follows_last);

/* `size` counts the foreman. */
MUST_USE struct crew *crew_create(uint32_t size, struct error *err);
void crew_destroy(struct crew *crew); /* Accepts NULL. */

/* Returns when `task` has run once for each index below `count`. Each member takes neighbouring
 * indices, for as long as it has any of its own left. NULL is a foreman alone. */
void crew_run(struct crew *crew, crew_task *task, void *context, size_t count);

struct crew_shift {
    int64_t start_ns, end_ns; /* Both 0 for none. */
};

/* From when to when a worker, counted from 0, has helped since this was last asked. */
struct crew_shift crew_take_shift(struct crew *crew, uint32_t worker);
