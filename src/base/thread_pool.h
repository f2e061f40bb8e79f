/* Threads that share one thread's work. That thread, the caller, starts at once, and the workers
 * join in as they wake. So a worker that is slow to wake costs nothing but its help.
 *
 * Threads: one thread makes every call. thread_pool_run takes no lock and allocates nothing. */
#pragma once

#include "base/error.h"

struct thread_pool;

/* With `follows_last`, the same thread has just run the index before, and has its data at hand. */
typedef void thread_pool_task(void *context, size_t index, bool follows_last);

/* `size` counts the caller. */
MUST_USE struct thread_pool *thread_pool_create(uint32_t size, struct error *err);
void thread_pool_destroy(struct thread_pool *pool); /* Accepts NULL. */

/* Returns when `task` has run once for each index below `count`. Each member takes neighbouring
 * indices, for as long as it has any of its own left. With NULL the caller runs them all. */
void thread_pool_run(struct thread_pool *pool, thread_pool_task *task, void *context, size_t count);

struct busy_time {
    int64_t start_ns, end_ns; /* Both 0 for none. */
};

/* The time span in which a worker, counted from 0, has run tasks since the last call. */
struct busy_time thread_pool_take_busy_time(struct thread_pool *pool, uint32_t worker);
