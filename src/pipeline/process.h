/* The process thread: gathers the ring's frames into batches, keeps the back end busy, and turns
 * finished batches into results, on which it evaluates the rules. It ends when capture is over and
 * every frame is measured. While frames come one by one, it also captures and sends them.
 *
 * Threads: `state` is for others to read, and the results' consumer is woken when it changes.
 *          `error` is valid from PROCESS_FAILED on. */
#pragma once

#include "alarm/recorder.h"
#include "pipeline/capture.h"
#include "pipeline/overrange.h"
#include "pipeline/pipeline.h"
#include "pipeline/results.h"
#include "pipeline/snapshot.h"
#include "roi/backend.h"

enum process_state { PROCESS_RUNNING, PROCESS_ENDED, PROCESS_FAILED };

/* A job, with the queue for its results. */
struct process_job {
    struct pipeline_job job;
    struct results *results;
};

enum handover_state {
    HANDOVER_NONE,
    HANDOVER_WANTED,    /* Set by the loop, once `next` and `prepared` are filled. */
    HANDOVER_COMMITTED, /* New batches use it, while older ones are still in flight. */
    HANDOVER_DONE,      /* All the old job's results are queued. The loop then sets NONE. */
};

/* A change of job. */
struct handover {
    _Atomic enum handover_state state;
    struct process_job next;
    struct prepared_plan *prepared; /* NULL keeps the plan. Committing leaves the old one here. */
    uint64_t first_frame;           /* The first ring item of the new job. */
};

struct process {
    struct backend *backend;
    struct capture *capture;
    struct ring *ring;
    struct timing *timing;
    struct wake *wake;
    const struct wake *consumer;
    bool busy_polls;
    uint32_t max_batch, threads;
    int64_t batch_wait_ns;
    struct clip_writer *clip_writer;
    struct pipeline_sender sender;
    struct frame_tap *taps;

    struct ring_reader reader;
    struct recorder recorder;
    struct overrange overrange;
    struct backend_listener listener;
    struct thread thread;
    atomic_bool should_abandon;
    _Atomic enum process_state state;
    struct error error;
    struct handover handover;
    struct snapshot_request *_Atomic snapshot; /* One that is to be filled. */
    _Atomic uint64_t plugin_errors;            /* Frames that lack a plugin's results. */

    /* The thread's own. The two jobs differ only while a handover is COMMITTED. */
    struct process_job submitting, collecting;
    uint64_t plan_start, submitted, measured; /* Ring items. */
    uint64_t last_seq;                        /* Of the frame that was last measured. */
    uint32_t batch_count;                     /* In flight. */
    bool picture_wants_colour;                /* Until a frame with colour has been measured. */
    int64_t picture_deadline_ns; /* A snapshot waits until then for such a frame. 0 if none does. */
    int64_t plugins_end_ns;      /* 0 until the daemon is told to stop. */
};

/* Fill the first group of members, with zeros after them. */
MUST_USE bool process_open(struct process *process, struct error *err);

/* Takes up the handover, which must be WANTED, and starts the thread. */
MUST_USE bool process_start(struct process *process, struct error *err);

/* Waits for the thread, leaving unmeasured any frames that remain. Accepts all zeros. */
void process_finish(struct process *process);
