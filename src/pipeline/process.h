/* The process thread: gathers the ring's frames into batches, keeps the back end busy, and turns
 * finished batches into results, which the rules judge. It ends when capture is over and every
 * frame is measured.
 *
 * Threads: `state` is for others to read, and the results' consumer is woken when it changes.
 *          `error` is valid from PROCESS_FAILED on. */
#pragma once

#include "alarm/recorder.h"
#include "pipeline/capture.h"
#include "pipeline/results.h"
#include "pipeline/snapshot.h"
#include "roi/backend.h"

enum process_state { PROCESS_RUNNING, PROCESS_ENDED, PROCESS_FAILED };

enum handover_state { HANDOVER_NONE, HANDOVER_WANTED, HANDOVER_DONE, HANDOVER_FAILED };

/* A change of plan. The loop sets `plan`, `rules` and then WANTED. The thread lets the batches in
 * flight finish, loads the plan, sets the rest and wakes the loop, which sets NONE again. */
struct handover {
    _Atomic enum handover_state state;
    const struct plan *plan;
    struct rules *rules;
    struct results *results; /* For the frames from `first_frame` on, and the loop's to destroy. */
    uint64_t first_frame;
    struct error error;
};

struct process {
    struct backend *backend;
    const struct capture *capture;
    struct ring *ring;
    struct timing *timing;
    const struct wake *wake, *consumer;
    uint32_t max_batch, threads;
    int64_t batch_wait_ns;
    struct recorder recorder;

    struct backend_listener listener;
    struct thread thread;
    atomic_bool should_abandon;
    _Atomic enum process_state state;
    struct error error;
    struct handover handover;
    struct snapshot_request *_Atomic snapshot; /* One that is to be filled. */

    /* The thread's own: the plan, ring items, and batches in flight. */
    const struct plan *plan;
    struct rules *rules;
    struct results *results;
    uint64_t plan_start, submitted, measured;
    uint64_t last_seq; /* Of the frame that was last measured. */
    uint32_t batch_count;
};

/* Fill the first group of members, with zeros after them. Loads the plan and starts the thread. The
 * caller destroys `handover.results`, whatever the result. */
MUST_USE bool process_start(struct process *process, const struct plan *plan, struct rules *rules,
                            struct error *err);

/* Waits for the thread, leaving unmeasured any frames that remain. Accepts all zeros. */
void process_finish(struct process *process);
