/* A thread that does slow work for the event loop, one piece at a time.
 *
 * Threads:   every call is the loop's.
 * Ownership: the work's data belongs to the thread from async_worker_start until
 *            async_worker_collect returns true. */
#pragma once

#include "base/thread.h"
#include "base/wake.h"

/* All zeros until async_worker_open. */
struct async_worker {
    struct thread thread;
    struct wake work, done; /* The loop watches `done.fd`. */
    void (*run)(void *argument);
    void *argument;
    atomic_bool is_wanted, is_done, should_stop;
    bool is_busy; /* Started, and not yet collected. */
};

/* Close it whatever the result. */
MUST_USE bool async_worker_open(struct async_worker *worker, const char *name,
                                enum thread_rank rank, struct error *err);

/* Gives work in progress a second. False if it still goes on, and so still owns what it uses. */
MUST_USE bool async_worker_close(struct async_worker *worker);

void async_worker_start(struct async_worker *worker, void (*run)(void *argument), void *argument);
MUST_USE bool async_worker_collect(struct async_worker *worker);

/* For the work: sleeps until `flag` is set and `work` is signalled. False if it is to stop. */
MUST_USE bool async_worker_await(struct async_worker *worker, const atomic_bool *flag);
