#include "base/async_worker.h"

bool async_worker_await(struct async_worker *worker, const atomic_bool *flag)
{
    while (!*flag && !worker->should_stop)
        wake_wait(&worker->work, -1, NO_DEADLINE);
    return *flag;
}

static void run_worker(void *argument)
{
    struct async_worker *worker = argument;
    while (async_worker_await(worker, &worker->is_wanted)) {
        worker->is_wanted = false;
        worker->run(worker->argument);
        worker->is_done = true;
        wake_signal(&worker->done);
    }
}

bool async_worker_open(struct async_worker *worker, const char *name, enum thread_rank rank,
                       struct error *err)
{
    return wake_open(&worker->work, err) && wake_open(&worker->done, err) &&
           thread_start(&worker->thread, name, rank, run_worker, worker, err);
}

bool async_worker_close(struct async_worker *worker)
{
    worker->should_stop = true;
    if (worker->thread.is_started)
        wake_signal(&worker->work);
    for (int64_t until_ns = clock_now_ns() + NS_PER_S; worker->is_busy && !worker->is_done;) {
        if (clock_now_ns() >= until_ns)
            return false;
        wake_wait(&worker->done, -1, until_ns);
    }
    thread_join(&worker->thread);
    wake_close(&worker->work);
    wake_close(&worker->done);
    return true;
}

void async_worker_start(struct async_worker *worker, void (*run)(void *argument), void *argument)
{
    worker->run = run;
    worker->argument = argument;
    worker->is_busy = true;
    worker->is_wanted = true;
    wake_signal(&worker->work);
}

bool async_worker_collect(struct async_worker *worker)
{
    wake_clear(&worker->done);
    if (!atomic_exchange(&worker->is_done, false))
        return false;
    worker->is_busy = false;
    return true;
}
