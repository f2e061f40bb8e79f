/* A thread that does slow work for the event loop, one job at a time.
 *
 * Threads:   the event loop makes every call, except those at the end of this file.
 * Ownership: a job's data belongs to the worker's thread from the job's start until
 *            async_worker_collect returns true. */
#pragma once

#include "base/thread.h"
#include "base/wake.h"

/* All zeros until it is opened. */
struct async_worker {
    struct thread thread;
    struct wake work, done; /* The event loop watches `done.fd`. */
    void (*run)(void *argument);
    void *argument;
    atomic_bool has_job, is_done, should_stop, is_in_own_loop;
    bool is_busy; /* A job is started, and not yet collected. */
};

/* Close it whatever the result, here and in the next. */
MUST_USE bool async_worker_open(struct async_worker *worker, const char *name,
                                enum thread_priority priority, struct error *err);

/* For a thread that has work between jobs too, such as keeping a connection. It runs `loop` once.
 * That must watch `work.fd`, call async_worker_finish for each job, and return on `should_stop`. */
MUST_USE bool async_worker_open_loop(struct async_worker *worker, const char *name,
                                     enum thread_priority priority, void (*loop)(void *argument),
                                     void *argument, struct error *err);

/* Asks the thread to stop, and waits up to `timeout_ns` for its job or its own loop to end. False
 * if that still goes on, and so still owns its data. It may then be called again. */
MUST_USE bool async_worker_close_within(struct async_worker *worker, int64_t timeout_ns);
MUST_USE bool async_worker_close(struct async_worker *worker); /* Within a second. */

/* Starts a job. For a worker with its own loop, use the second. */
void async_worker_start(struct async_worker *worker, void (*run)(void *argument), void *argument);
void async_worker_submit(struct async_worker *worker);

/* Call it when `done.fd` is readable. True, once, if the job has finished. */
MUST_USE bool async_worker_collect(struct async_worker *worker);

/* Whether the thread is still inside a job or its own loop. */
bool async_worker_is_running(const struct async_worker *worker);

/* On the worker's thread: sleeps until `flag` is set and `work` is signalled. False if the thread
 * is to stop. */
MUST_USE bool async_worker_await(struct async_worker *worker, const atomic_bool *flag);

/* On the worker's thread: ends the job if there is one, and wakes the event loop in either case. */
void async_worker_finish(struct async_worker *worker);
