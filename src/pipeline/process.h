/* The process thread: gathers the ring's frames into batches, keeps the back end busy, and turns
 * finished batches into results. It ends when capture is over and every frame is measured.
 *
 * Threads: `state` is for others to read, and the results' consumer is woken when it changes.
 *          `error` is valid from PROCESS_FAILED on. */
#pragma once

#include "pipeline/capture.h"
#include "pipeline/results.h"
#include "roi/backend.h"

enum process_state { PROCESS_RUNNING, PROCESS_ENDED, PROCESS_FAILED };

struct process {
    struct backend *backend;
    const struct plan *plan;
    const struct capture *capture;
    struct ring *ring;
    struct results *results;
    struct timing *timing;
    const struct wake *wake;
    uint32_t max_batch, threads;
    int64_t batch_wait_ns;

    struct backend_listener listener;
    struct thread thread;
    atomic_bool should_abandon;
    _Atomic enum process_state state;
    struct error error;

    /* The thread's own: ring items, and batches in flight. */
    uint64_t submitted, measured;
    uint64_t last_seq; /* Of the frame that was last measured. */
    uint32_t batch_count;
};

/* Fill the first group of members, with zeros after them. Loads the plan and starts the thread. */
MUST_USE bool process_start(struct process *process, struct error *err);

/* Waits for the thread, leaving unmeasured any frames that remain. Accepts all zeros. */
void process_finish(struct process *process);
