#include "base/thread.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>

static void set_priority(enum thread_priority priority)
{
    struct sched_param parameters = {0};
    if (priority == THREAD_IDLE)
        pthread_setschedparam(pthread_self(), SCHED_IDLE, &parameters);
    if (priority == THREAD_EQUAL || sched_getscheduler(0) != SCHED_FIFO ||
        sched_getparam(0, &parameters) != 0)
        return;
    /* Where the limit does not allow one more, the inherited priority stays. */
    parameters.sched_priority = priority == THREAD_URGENT ? parameters.sched_priority + 1 : 0;
    pthread_setschedparam(pthread_self(), priority == THREAD_URGENT ? SCHED_FIFO : SCHED_OTHER,
                          &parameters);
}

static void *enter(void *argument)
{
    struct thread *thread = argument;
    set_priority(thread->priority);
    prctl(PR_SET_NAME, thread->name);
    /* By default the kernel may end any timed sleep 50 us late. */
    prctl(PR_SET_TIMERSLACK, 1UL);
    thread->run(thread->argument);
    thread_beat(thread, NO_DEADLINE);
    return NULL;
}

bool thread_start(struct thread *thread, const char *name, enum thread_priority priority,
                  void (*run)(void *), void *argument, struct error *err)
{
    *thread = (struct thread){.priority = priority,
                              .name = name,
                              .run = run,
                              .argument = argument,
                              .beat_ns = clock_now_ns()};

    sigset_t all, before;
    sigfillset(&all);
    sigdelset(&all, SIGBUS); /* It is the faulting thread's own, and fatal while blocked. */
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(&thread->id, NULL, enter, thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);

    thread->is_started = failure == 0;
    if (failure == EAGAIN)
        return error_set(err,
                         "cannot start the %s thread: there is no memory for its stack, or the "
                         "limit on threads is reached",
                         name);
    return thread->is_started || error_set_errno(err, failure, "cannot start the %s thread", name);
}

void thread_join(struct thread *thread)
{
    if (thread->is_started)
        pthread_join(thread->id, NULL);
    thread->is_started = false;
}

void thread_beat(struct thread *thread, int64_t now_ns)
{
    atomic_store_explicit(&thread->beat_ns, now_ns, memory_order_relaxed);
}

bool thread_is_frozen(const struct thread *thread, int64_t since_ns)
{
    return thread->is_started &&
           atomic_load_explicit(&thread->beat_ns, memory_order_relaxed) < since_ns;
}
