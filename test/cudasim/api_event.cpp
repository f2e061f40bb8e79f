/* The calls on events. */
#include <algorithm>

#include "test/cudasim/runtime.h"

using namespace cudasim;

static cudaError_t create(Call &call, cudaEvent_t *event, unsigned flags)
{
    if (call.status)
        return call.status;
    call.runtime.events.push_back(std::make_unique<CUevent_st>());
    *event = call.runtime.events.back().get();
    (*event)->is_timed = !(flags & cudaEventDisableTiming);
    return cudaSuccess;
}

cudaError_t cudaEventCreate(cudaEvent_t *event)
{
    Call call(__func__, Conduct::SETS_UP);
    return create(call, event, 0);
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags)
{
    Call call(__func__, Conduct::SETS_UP);
    return create(call, event, flags);
}

cudaError_t cudaEventDestroy(cudaEvent_t event)
{
    Call call(__func__, Conduct::TEARS_DOWN);
    call.event(event);
    auto &events = call.runtime.events;
    events.erase(std::find_if(events.begin(), events.end(),
                              [event](const auto &each) { return each.get() == event; }));
    return call.status;
}

static void queue(Call &call, Stream &stream, cudasim_work kind, const CUevent_st &event)
{
    Work work;
    work.kind = kind;
    work.recording = event.recording;
    call.scheduler.queue(stream, std::move(work));
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
    Call call(__func__, Conduct::ASYNCHRONOUS);
    Stream &target = call.stream(stream);
    if (call.status)
        return call.status;
    call.event(event).recording = std::make_shared<Recording>();
    queue(call, target, CUDASIM_RECORD, *event);
    return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags)
{
    Call call(__func__, Conduct::ASYNCHRONOUS);
    Stream &target = call.stream(stream);
    if (call.status || flags != 0)
        return call.status ? call.status : cudaErrorInvalidValue;
    if (call.event(event).recording)
        queue(call, target, CUDASIM_WAIT, *event);
    return cudaSuccess;
}

/* An event that was never recorded counts as complete. */
static cudaError_t query(const CUevent_st &event)
{
    if (!event.recording)
        return cudaSuccess;
    if (!event.recording->is_complete)
        return cudaErrorNotReady;
    Visible visible;
    tsan::acquire(event.recording.get());
    return cudaSuccess;
}

cudaError_t cudaEventQuery(cudaEvent_t event)
{
    Call call(__func__, Conduct::ASYNCHRONOUS);
    return call.status ? call.status : query(call.event(event));
}

cudaError_t cudaEventSynchronize(cudaEvent_t event)
{
    Call call(__func__, Conduct::BLOCKS);
    std::shared_ptr<Recording> recording = call.event(event).recording;
    if (call.status || !recording)
        return call.status;
    call.scheduler.block_until(call.lock, [&] { return recording->is_complete; });
    return call.scheduler.has_faulted ? cudaErrorIllegalAddress : query(*event);
}

cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t stop)
{
    Call call(__func__, Conduct::ASYNCHRONOUS);
    if (call.status)
        return call.status;
    for (cudaEvent_t event : {start, stop}) {
        if (!call.event(event).is_timed || !event->recording)
            return cudaErrorInvalidResourceHandle;
    }
    if (!start->recording->is_complete || !stop->recording->is_complete)
        return cudaErrorNotReady;
    *milliseconds = float(double(stop->recording->time_ns - start->recording->time_ns) / 1e6);
    return cudaSuccess;
}
