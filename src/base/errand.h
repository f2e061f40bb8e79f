/* A thread that does slow work for the event loop, one piece at a time.
 *
 * Threads:   every call is the loop's.
 * Ownership: what the work uses is the thread's from errand_start until errand_collect says yes. */
#pragma once

#include "base/thread.h"
#include "base/wake.h"

/* All zeros until errand_open. */
struct errand {
    struct thread thread;
    struct wake work, done; /* The loop watches `done.fd`. */
    void (*run)(void *argument);
    void *argument;
    atomic_bool is_wanted, is_done, should_stop;
    bool is_out; /* Started, and not yet collected. */
};

/* Close it whatever the result. */
MUST_USE bool errand_open(struct errand *errand, const char *name, enum thread_rank rank,
                          struct error *err);

/* Gives work in progress a second. False if it still goes on, and so still owns what it uses. */
MUST_USE bool errand_close(struct errand *errand);

void errand_start(struct errand *errand, void (*run)(void *argument), void *argument);
MUST_USE bool errand_collect(struct errand *errand);

/* For the work: sleeps until `flag` is set and `work` is signalled. False if it is to stop. */
MUST_USE bool errand_await(struct errand *errand, const atomic_bool *flag);
