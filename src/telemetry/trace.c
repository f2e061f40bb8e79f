#include "telemetry/trace.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/queue.h"
#include "base/thread.h"

#define WRITE_INTERVAL_NS (100 * NS_PER_MS)

/* A queue takes one producer, so each thread has its own. */
enum producer { PRODUCER_CAPTURE, PRODUCER_PROCESS, PRODUCER_LOOP, PRODUCER_COUNT };

struct trace {
    struct trace_file *file;
    struct thread thread;
    struct wake wake, stopped;
    atomic_bool should_stop;
    _Atomic uint64_t dropped;
    struct queue queues[PRODUCER_COUNT];
    struct trace_span spans[PRODUCER_COUNT][TRACE_QUEUED_SPANS];
};

static enum producer producer_of(uint32_t track)
{
    if (track == TRACK_CAPTURE)
        return PRODUCER_CAPTURE;
    return track == TRACK_LOOP || track == TRACK_RELEASE ? PRODUCER_LOOP : PRODUCER_PROCESS;
}

void trace_add(struct trace *trace, struct trace_span span)
{
    if (!trace)
        return;
    enum producer producer = producer_of(span.track);
    struct queue *queue = &trace->queues[producer];
    if (!queue_has_room(queue, 1)) {
        trace->dropped++;
        return;
    }
    trace->spans[producer][queue_slot(queue, queue_pushed(queue))] = span;
    queue_push(queue, 1);
}

static void run_writer(void *argument)
{
    struct trace *trace = argument;
    for (bool is_last = false; !is_last;) {
        wake_wait(&trace->wake, -1, clock_now_ns() + WRITE_INTERVAL_NS);
        is_last = trace->should_stop;
        for (size_t producer = 0; producer < PRODUCER_COUNT; producer++) {
            struct queue *queue = &trace->queues[producer];
            uint64_t first = queue_popped(queue), end = queue_pushed(queue);
            for (uint64_t item = first; item < end; item++)
                trace_file_add(trace->file, &trace->spans[producer][queue_slot(queue, item)]);
            queue_pop(queue, (uint32_t)(end - first));
        }
        trace_file_flush(trace->file);
    }
    wake_signal(&trace->stopped);
}

struct trace *trace_start(struct trace_file *file, struct error *err)
{
    struct trace *trace = memory_map(sizeof *trace, "the trace", err);
    if (!trace) {
        trace_file_close(file);
        return NULL;
    }
    trace->file = file;
    for (size_t producer = 0; producer < PRODUCER_COUNT; producer++)
        queue_init(&trace->queues[producer], TRACE_QUEUED_SPANS, NULL, NULL);
    if (wake_open(&trace->wake, err) && wake_open(&trace->stopped, err) &&
        thread_start(&trace->thread, "trace", THREAD_BACKGROUND, run_writer, trace, err))
        return trace;
    trace_destroy(trace);
    return NULL;
}

bool trace_finish(struct trace *trace)
{
    if (!trace || !trace->thread.is_started)
        return true;
    trace->should_stop = true;
    wake_signal(&trace->wake);
    if (!wake_wait(&(struct wake){.fd = -1}, trace->stopped.fd, clock_now_ns() + NS_PER_S)) {
        log_warning("the trace's last spans were not written in time");
        return false;
    }
    thread_join(&trace->thread);
    if (trace->dropped > 0)
        log_warning("%" PRIu64 " spans came too fast for the trace, and are not in it",
                    (uint64_t)trace->dropped);
    return true;
}

void trace_destroy(struct trace *trace)
{
    if (!trace || !trace_finish(trace))
        return;
    trace_file_close(trace->file);
    wake_close(&trace->wake);
    wake_close(&trace->stopped);
    memory_unmap(trace, sizeof *trace);
}
