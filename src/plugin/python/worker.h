/* What the two halves of a worker share: worker.c keeps the child running, and calls.c gives it
 * frames. worker.py has the child's side of each struct.
 *
 * The pipes and the memory outlast the children. Each child has a number, its generation, so that
 * a call or an answer that was left in a pipe cannot be taken for a later child's. */
#pragma once

#include "base/thread.h"
#include "plugin/python/child.h"
#include "plugin/python/python.h"

struct python_call {
    uint32_t generation, frame_count;
};

/* All zeros only wakes the reader. */
struct python_answer {
    uint32_t generation, failed_rois;
    double finished_s;
};

/* The start of the shared memory. */
struct python_header {
    _Atomic double call_started_s; /* On the monotonic clock; 0 between calls. */
    uint64_t seqs[];
};

/* Offsets in the shared memory. `has_failed` is one byte. */
struct python_roi {
    size_t has_failed, pixels, results;
};

/* The latest call. */
struct call_record {
    uint32_t generation; /* 0 once it is answered or lost. */
    uint32_t first_frame;
    struct batch batch; /* Its own frames. */
    int64_t asked_ns;
    uint64_t arrived_before; /* As in a backlog. */
    bool is_awaited;         /* Its frames have not gone on without it. */
};

/* What the calls so far have shown. */
struct pace {
    uint32_t allowance; /* The most frames for the next call. */
    int64_t shortest_ns;
    uint32_t losing_calls; /* Calls in a row that fell further behind the source. */
    bool is_hopeless;      /* One frame takes longer than the ring can wait. */
    bool has_warned;
    uint32_t lost_calls;     /* In a row, because the child had ended. */
    uint64_t frames_to_skip; /* The pause after those, for a source that waits. */
    int64_t raising_since_ns;
    uint32_t raising_restarts;
};

struct python_worker {
    const struct plugin *plugin;
    uint32_t max_batch, sample_bytes;
    struct python_roi *rois;
    size_t roi_count, roi_capacity;
    int memory_fd, calls[2], answers[2];
    uint8_t *memory;
    size_t memory_bytes;

    /* That of the child which takes calls, or 0. Either half may set it to 0, to end the child. */
    _Atomic uint32_t generation;
    _Atomic uint32_t failed_starts;
    atomic_bool is_needed; /* A source waits for the next child, so there is no pause. */
    atomic_bool should_stop;
    struct wake wake;
    struct thread thread;

    /* The worker's thread's. */
    struct child child;
    struct buffer setup; /* All that a child is sent before its first call. */
    struct setup_step {
        size_t end;
        json_t *reply;
    } * steps;
    size_t step_count, step_capacity;
    uint32_t children;

    /* The submitting thread's. */
    struct call_record call;
    struct pace pace;
};

static inline struct python_header *python_header(const struct python_worker *worker)
{
    return (struct python_header *)worker->memory;
}
