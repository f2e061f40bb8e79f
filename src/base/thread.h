/* A named thread that blocks all signals and has a heartbeat for the watchdog. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/error.h"

/* A thread that the watchdog follows beats at least this often, with or without work. */
#define HEARTBEAT_NS (250 * NS_PER_MS)

/* A thread's priority, relative to the real-time priority of the thread that starts it. If that
 * thread has none, only THREAD_IDLE has an effect. */
enum thread_priority {
    THREAD_IDLE,       /* It runs only on a core that is otherwise idle. */
    THREAD_BACKGROUND, /* Not real-time. */
    THREAD_EQUAL,
    THREAD_URGENT, /* One higher. */
};

/* All zeros is a thread that was never started. */
struct thread {
    enum thread_priority priority;
    pthread_t id;
    bool is_started;
    const char *name;
    void (*run)(void *argument);
    void *argument;
    _Atomic int64_t beat_ns; /* NO_DEADLINE once `run` has returned. */
};

/* `thread` and `name` (15 bytes at most) must stay in place until the join. */
MUST_USE bool thread_start(struct thread *thread, const char *name, enum thread_priority priority,
                           void (*run)(void *), void *argument, struct error *err);
void thread_join(struct thread *thread); /* Accepts one that never started. */

void thread_beat(struct thread *thread, int64_t now_ns);

/* For the starting thread. True if it runs but has not beaten since `since_ns`. */
bool thread_is_frozen(const struct thread *thread, int64_t since_ns);
