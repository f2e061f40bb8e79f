/* A named thread that takes no signals and shows that it is alive. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/error.h"

/* A thread that the watchdog follows beats at least this often, with or without work. */
#define HEARTBEAT_NS (250 * NS_PER_MS)

/* Where the thread that starts it has a real-time priority; otherwise all are alike. */
enum thread_rank {
    THREAD_IDLE,       /* In either case it runs only where no other thread would. */
    THREAD_BACKGROUND, /* It gives that up. */
    THREAD_EQUAL,
    THREAD_URGENT, /* One higher. */
};

/* All zeros is a thread that was never started. */
struct thread {
    enum thread_rank rank;
    pthread_t id;
    bool is_started;
    const char *name;
    void (*run)(void *argument);
    void *argument;
    _Atomic int64_t beat_ns; /* NO_DEADLINE once `run` has returned. */
};

/* `thread` and `name` (15 bytes at most) must stay in place until the join. */
MUST_USE bool thread_start(struct thread *thread, const char *name, enum thread_rank rank,
                           void (*run)(void *), void *argument, struct error *err);
void thread_join(struct thread *thread); /* Accepts one that never started. */

void thread_beat(struct thread *thread, int64_t now_ns);

/* For the starting thread. True if it runs but has not beaten since `since_ns`. */
bool thread_is_frozen(const struct thread *thread, int64_t since_ns);
