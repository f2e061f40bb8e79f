#include "cuda/timing_pool.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "cuda/event_clock.h"

/* An event that ends a stage, begins one, or both. A stage lasts until the next mark. */
struct mark {
    cudaEvent_t event;
    bool begins_stage;
    struct stage_time time;
    int64_t queued_ns; /* If the listener wants starts. */
};

struct timing_pool {
    const struct backend_listener *listener;
    struct event_clock clock; /* Open if the listener wants starts. */
    uint32_t mark_count;
    /* Marks from `read` up to `recorded` are pending. Counting them here matters, because
     * cudaEventQuery calls an event that was never recorded finished. */
    uint64_t recorded, read;
    bool is_open; /* The last mark began a stage. */
    struct mark marks[];
};

struct timing_pool *timing_pool_create(uint32_t event_count, const struct device *device,
                                       const struct backend_listener *listener, struct error *err)
{
    struct timing_pool *pool =
        memory_new(1, sizeof *pool + event_count * sizeof pool->marks[0], "the timing events", err);
    if (!pool)
        return NULL;
    pool->listener = listener;
    pool->mark_count = event_count;

    bool is_made = true;
    for (size_t i = 0; is_made && i < event_count; i++)
        is_made = cuda_check(cudaEventCreate(&pool->marks[i].event), "create a timing event", err);
    if (is_made && (!listener->wants_starts ||
                    event_clock_open(&pool->clock, device->streams[IDLE_STREAM], err)))
        return pool;
    timing_pool_destroy(pool);
    return NULL;
}

void timing_pool_destroy(struct timing_pool *pool)
{
    if (!pool)
        return;
    for (size_t i = 0; i < pool->mark_count && pool->marks[i].event; i++)
        cudaEventDestroy(pool->marks[i].event);
    event_clock_close(&pool->clock);
    free(pool);
}

static struct mark *mark_at(struct timing_pool *pool, uint64_t number)
{
    return &pool->marks[number % pool->mark_count];
}

bool timing_pool_begin(struct timing_pool *pool, struct stage_time time, cudaStream_t stream,
                       struct error *err)
{
    if (pool->recorded - pool->read + 2 > pool->mark_count) { /* One is kept for the end. */
        pool->listener->timing_skipped(pool->listener->context);
        return timing_pool_end(pool, stream, err);
    }
    struct mark *mark = mark_at(pool, pool->recorded++);
    mark->begins_stage = pool->is_open = true;
    mark->time = time;
    if (pool->listener->wants_starts) {
        if (!event_clock_renew(&pool->clock, err))
            return false;
        mark->queued_ns = clock_now_ns();
    }
    return cuda_check(cudaEventRecord(mark->event, stream), "start a stage's timer", err);
}

bool timing_pool_end(struct timing_pool *pool, cudaStream_t stream, struct error *err)
{
    if (!pool->is_open)
        return true;
    struct mark *mark = mark_at(pool, pool->recorded++);
    mark->begins_stage = pool->is_open = false;
    return cuda_check(cudaEventRecord(mark->event, stream), "stop a stage's timer", err);
}

static bool report(struct timing_pool *pool, const struct mark *start, cudaEvent_t stop,
                   struct error *err)
{
    struct stage_time time = start->time;
    if (!event_elapsed(start->event, stop, &time.duration_ns, err))
        return false;
    if (pool->listener->wants_starts &&
        !event_clock_place(&pool->clock, start->event, start->queued_ns,
                           clock_now_ns() - time.duration_ns, &time.start_ns, err))
        return false;
    pool->listener->stage_timed(pool->listener->context, &time);
    return true;
}

bool timing_pool_poll(struct timing_pool *pool, struct error *err)
{
    for (; pool->read < pool->recorded; pool->read++) {
        const struct mark *start = mark_at(pool, pool->read);
        if (!start->begins_stage)
            continue;
        cudaEvent_t stop = mark_at(pool, pool->read + 1)->event;
        cudaError_t status = cudaEventQuery(stop);
        if (status == cudaErrorNotReady)
            break;
        if (!cuda_check(status, "read a stage's timer", err) || !report(pool, start, stop, err))
            return false;
    }
    return true;
}
