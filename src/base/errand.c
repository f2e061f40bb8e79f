#include "base/errand.h"

bool errand_await(struct errand *errand, const atomic_bool *flag)
{
    while (!*flag && !errand->should_stop)
        wake_wait(&errand->work, -1, NO_DEADLINE);
    return *flag;
}

static void run_errands(void *argument)
{
    struct errand *errand = argument;
    while (errand_await(errand, &errand->is_wanted)) {
        errand->is_wanted = false;
        errand->run(errand->argument);
        errand->is_done = true;
        wake_signal(&errand->done);
    }
}

bool errand_open(struct errand *errand, const char *name, enum thread_rank rank, struct error *err)
{
    return wake_open(&errand->work, err) && wake_open(&errand->done, err) &&
           thread_start(&errand->thread, name, rank, run_errands, errand, err);
}

bool errand_close(struct errand *errand)
{
    errand->should_stop = true;
    if (errand->thread.is_started)
        wake_signal(&errand->work);
    for (int64_t until_ns = clock_now_ns() + NS_PER_S; errand->is_out && !errand->is_done;) {
        if (clock_now_ns() >= until_ns)
            return false;
        wake_wait(&errand->done, -1, until_ns);
    }
    thread_join(&errand->thread);
    wake_close(&errand->work);
    wake_close(&errand->done);
    return true;
}

void errand_start(struct errand *errand, void (*run)(void *argument), void *argument)
{
    errand->run = run;
    errand->argument = argument;
    errand->is_out = true;
    errand->is_wanted = true;
    wake_signal(&errand->work);
}

bool errand_collect(struct errand *errand)
{
    wake_clear(&errand->done);
    if (!atomic_exchange(&errand->is_done, false))
        return false;
    errand->is_out = false;
    return true;
}
