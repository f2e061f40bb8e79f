#include "cuda/timing_pool.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "cuda/event_clock.h"

struct event_pair {
    cudaEvent_t start, stop;
    struct stage_time time;
    int64_t queued_ns; /* If the listener wants starts. */
};

struct timing_pool {
    const struct backend_listener *listener;
    struct event_clock clock; /* Open if the listener wants starts. */
    uint32_t pair_count;
    /* Pairs from `read` up to `recorded` are pending. Counting them here matters, because
     * cudaEventQuery calls an event that was never recorded finished. */
    uint64_t recorded, read;
    struct event_pair *open; /* Between begin and end. */
    struct event_pair pairs[];
};

struct timing_pool *timing_pool_create(uint32_t pair_count, const struct device *device,
                                       const struct backend_listener *listener, struct error *err)
{
    struct timing_pool *pool =
        memory_new(1, sizeof *pool + pair_count * sizeof pool->pairs[0], "the timing events", err);
    if (!pool)
        return NULL;
    pool->listener = listener;
    pool->pair_count = pair_count;

    for (struct event_pair *pair = pool->pairs; pair < pool->pairs + pair_count; pair++) {
        if (!cuda_check(cudaEventCreate(&pair->start), "create a timing event", err) ||
            !cuda_check(cudaEventCreate(&pair->stop), "create a timing event", err)) {
            timing_pool_destroy(pool);
            return NULL;
        }
    }
    if (listener->wants_starts &&
        !event_clock_open(&pool->clock, device->streams[IDLE_STREAM], err)) {
        timing_pool_destroy(pool);
        return NULL;
    }
    return pool;
}

void timing_pool_destroy(struct timing_pool *pool)
{
    if (!pool)
        return;
    for (struct event_pair *pair = pool->pairs; pair < pool->pairs + pool->pair_count; pair++) {
        if (pair->start)
            cudaEventDestroy(pair->start);
        if (pair->stop)
            cudaEventDestroy(pair->stop);
    }
    event_clock_close(&pool->clock);
    free(pool);
}

bool timing_pool_begin(struct timing_pool *pool, struct stage_time time, cudaStream_t stream,
                       struct error *err)
{
    if (pool->recorded - pool->read == pool->pair_count) {
        pool->listener->timing_skipped(pool->listener->context);
        return true;
    }
    pool->open = &pool->pairs[pool->recorded % pool->pair_count];
    pool->open->time = time;
    if (pool->listener->wants_starts) {
        if (!event_clock_renew(&pool->clock, err))
            return false;
        pool->open->queued_ns = clock_now_ns();
    }
    return cuda_check(cudaEventRecord(pool->open->start, stream), "start a stage's timer", err);
}

bool timing_pool_end(struct timing_pool *pool, cudaStream_t stream, struct error *err)
{
    struct event_pair *pair = pool->open;
    if (!pair)
        return true;
    pool->open = NULL;
    pool->recorded++;
    return cuda_check(cudaEventRecord(pair->stop, stream), "stop a stage's timer", err);
}

static bool report(struct timing_pool *pool, const struct event_pair *pair, struct error *err)
{
    struct stage_time time = pair->time;
    if (!event_elapsed(pair->start, pair->stop, &time.duration_ns, err))
        return false;
    if (pool->listener->wants_starts &&
        !event_clock_place(&pool->clock, pair->start, pair->queued_ns,
                           clock_now_ns() - time.duration_ns, &time.start_ns, err))
        return false;
    pool->listener->stage_timed(pool->listener->context, &time);
    return true;
}

bool timing_pool_poll(struct timing_pool *pool, struct error *err)
{
    for (; pool->read < pool->recorded; pool->read++) {
        const struct event_pair *pair = &pool->pairs[pool->read % pool->pair_count];
        cudaError_t status = cudaEventQuery(pair->stop);
        if (status == cudaErrorNotReady)
            break;
        if (!cuda_check(status, "read a stage's timer", err) || !report(pool, pair, err))
            return false;
    }
    return true;
}
