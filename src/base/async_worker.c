#include "base/async_worker.h"

bool async_worker_await(struct async_worker *worker, const atomic_bool *flag)
{
    while (!*flag && !worker->should_stop)
        wake_wait(&worker->work, -1, NO_DEADLINE);
    return *flag;
}

void async_worker_finish(struct async_worker *worker)
{
    if (atomic_exchange(&worker->has_job, false))
        worker->is_done = true;
    wake_signal(&worker->done);
}

static void run_jobs(void *argument)
{
    struct async_worker *worker = argument;
    while (async_worker_await(worker, &worker->has_job)) {
        worker->run(worker->argument);
        async_worker_finish(worker);
    }
}

static void run_own_loop(void *argument)
{
    struct async_worker *worker = argument;
    worker->run(worker->argument);
    worker->is_in_own_loop = false;
    async_worker_finish(worker);
}

static bool start_thread(struct async_worker *worker, const char *name,
                         enum thread_priority priority, void (*run)(void *), struct error *err)
{
    return wake_open(&worker->work, err) && wake_open(&worker->done, err) &&
           thread_start(&worker->thread, name, priority, run, worker, err);
}

bool async_worker_open(struct async_worker *worker, const char *name, enum thread_priority priority,
                       struct error *err)
{
    return start_thread(worker, name, priority, run_jobs, err);
}

bool async_worker_open_loop(struct async_worker *worker, const char *name,
                            enum thread_priority priority, void (*loop)(void *argument),
                            void *argument, struct error *err)
{
    worker->run = loop;
    worker->argument = argument;
    worker->is_in_own_loop = true;
    return start_thread(worker, name, priority, run_own_loop, err);
}

bool async_worker_is_running(const struct async_worker *worker)
{
    if (worker->thread.run == run_own_loop)
        return worker->thread.is_started && worker->is_in_own_loop;
    return worker->is_busy && !worker->is_done;
}

bool async_worker_close_within(struct async_worker *worker, int64_t timeout_ns)
{
    worker->should_stop = true;
    if (worker->thread.is_started)
        wake_signal(&worker->work);
    for (int64_t until_ns = clock_now_ns() + timeout_ns; async_worker_is_running(worker);) {
        if (clock_now_ns() >= until_ns)
            return false;
        wake_wait(&worker->done, -1, until_ns);
    }
    thread_join(&worker->thread);
    wake_close(&worker->work);
    wake_close(&worker->done);
    return true;
}

bool async_worker_close(struct async_worker *worker)
{
    return async_worker_close_within(worker, NS_PER_S);
}

void async_worker_submit(struct async_worker *worker)
{
    worker->is_busy = true;
    worker->has_job = true;
    wake_signal(&worker->work);
}

void async_worker_start(struct async_worker *worker, void (*run)(void *argument), void *argument)
{
    worker->run = run;
    worker->argument = argument;
    async_worker_submit(worker);
}

bool async_worker_collect(struct async_worker *worker)
{
    wake_clear(&worker->done);
    if (!atomic_exchange(&worker->is_done, false))
        return false;
    worker->is_busy = false;
    return true;
}
