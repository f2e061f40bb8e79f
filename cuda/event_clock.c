#include "cuda/event_clock.h"

#include <math.h>

#include "base/clock.h"

/* At this age a float of milliseconds still resolves an eighth of a microsecond. */
#define ANCHOR_LIFE_NS NS_PER_S

bool event_clock_open(struct event_clock *clock, cudaStream_t idle_stream, struct error *err)
{
    clock->stream = idle_stream;
    return cuda_check(cudaEventCreate(&clock->current.event), "create a clock event", err) &&
           cuda_check(cudaEventCreate(&clock->next.event), "create a clock event", err);
}

void event_clock_close(struct event_clock *clock)
{
    if (clock->current.event)
        cudaEventDestroy(clock->current.event);
    if (clock->next.event)
        cudaEventDestroy(clock->next.event);
}

bool event_clock_renew(struct event_clock *clock, struct error *err)
{
    int64_t now_ns = clock_now_ns();
    if (clock->has_next || (clock->has_current && now_ns - clock->renewed_ns < ANCHOR_LIFE_NS))
        return true;
    clock->has_next = true;
    clock->next.host_ns = clock->renewed_ns = now_ns;
    return cuda_check(cudaEventRecord(clock->next.event, clock->stream), "set its clock", err);
}

static bool take_next_if_reached(struct event_clock *clock, struct error *err)
{
    cudaError_t status = clock->has_next ? cudaEventQuery(clock->next.event) : cudaErrorNotReady;
    if (status == cudaErrorNotReady)
        return true;
    struct anchor spare = clock->current;
    clock->current = clock->next;
    clock->next = spare;
    clock->has_current = true;
    clock->has_next = false;
    return cuda_check(status, "read its clock", err);
}

bool event_clock_place(struct event_clock *clock, cudaEvent_t event, int64_t earliest_ns,
                       int64_t latest_ns, int64_t *time_ns, struct error *err)
{
    *time_ns = earliest_ns;
    if (!take_next_if_reached(clock, err))
        return false;
    if (!clock->has_current)
        return true;

    int64_t elapsed_ns = 0;
    if (!event_elapsed(clock->current.event, event, &elapsed_ns, err))
        return false;
    /* The GPU reaches an anchor some time after it was recorded. A time outside the bounds shows
     * how far off the anchor is at least, and later events are spared that error. */
    *time_ns = MAX(earliest_ns, MIN(clock->current.host_ns + elapsed_ns, latest_ns));
    clock->current.host_ns = *time_ns - elapsed_ns;
    return true;
}

bool event_elapsed(cudaEvent_t from, cudaEvent_t to, int64_t *elapsed_ns, struct error *err)
{
    float elapsed_ms = 0;
    cudaError_t status = cudaEventElapsedTime(&elapsed_ms, from, to);
    *elapsed_ns = llround((double)elapsed_ms * NS_PER_MS);
    return cuda_check(status, "read a stage's timer", err);
}
