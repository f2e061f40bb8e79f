#include "roi/backend.h"

#include "base/clock.h"

static void ignore_stage(void *context, const struct stage_time *time)
{
    (void)context;
    (void)time;
}

static void ignore_skip(void *context)
{
    (void)context;
}

struct backend_listener backend_null_listener(const struct wake *wake)
{
    return (struct backend_listener){ignore_stage, ignore_skip, NULL, wake};
}

bool backend_await(struct backend *backend, const struct wake *wake, struct batch_result *result,
                   struct error *err)
{
    enum collect_result outcome;
    while ((outcome = backend->ops->collect(backend, result, err)) == COLLECT_NOTHING)
        wake_wait(wake, -1, clock_now_ns() + BACKEND_POLL_NS);
    return outcome == COLLECT_DONE;
}

bool backend_load(struct backend *backend, const struct plan *plan, uint32_t max_batch,
                  const struct backend_listener *listener, struct error *err)
{
    struct prepared_plan *prepared = backend->ops->prepare(backend, plan, max_batch, listener, err);
    if (prepared)
        backend->ops->release(backend_commit(backend, prepared));
    return prepared != NULL;
}
