/* Runs a plan's tasks, which are the plugins' instances. Every back end uses this.
 *
 * Threads: the one that submits batches. Only task_runner_open allocates. */
#pragma once

#include "roi/backend.h"

/* Frames in consecutive slots of a ring, in host or in device memory. */
struct frame_slots {
    const struct plane *plane;
    const uint8_t *pixels; /* Of slot 0. */
    uint32_t slot_count, first_slot;
};

/* A frame of a batch, wherever it is. -1 is the one before the batch. */
struct frame_ref batch_frame(const struct frame_slots *ring,
                             const struct backend_listener *listener, struct batch batch,
                             int32_t index);

/* One plugin's tasks on the host, with one batch. */
struct task_group {
    const struct plan_task *tasks;
    size_t task_count;
    const struct backend_listener *listener;
    const struct frame_slots *frames; /* For each channel, from slot 0 on. */
    uint32_t frame_count;
    const struct roicast_stamp *stamps;
    uint8_t *results;
    size_t result_stride;
    bool *has_failed; /* To be set for each frame in which results are left null. */
};

/* Fill the first four members, with zeros after them. */
struct task_runner {
    const struct plan *plan;
    const struct backend_listener *listener;
    struct frame_slots ring;
    bool is_pinned; /* Pinned memory is uncached on a TX2, so plugins get a copy. */

    struct roicast_stamp *stamps;
    cpu_kernel *correct;
    /* A batch of frames for each channel that the host's tasks read, in case it is not in place. */
    uint8_t *copies[CHANNEL_COUNT];
    uint8_t *unpacked; /* One frame on its way to the correction. */
    uint8_t *results;
    size_t result_bytes;

    bool *has_failed; /* NULL unless a plugin works in another process. */
    bool is_started;
    struct frame_slots frames[CHANNEL_COUNT]; /* Of the batch that is started. */
    struct plane planes[CHANNEL_COUNT];
};

/* Close it whatever the result. */
MUST_USE bool task_runner_open(struct task_runner *runner, uint32_t max_batch, bool use_simd,
                               struct error *err);
void task_runner_close(struct task_runner *runner);

/* Optional: lets the plugins in other processes begin on the batch that is run next. */
void task_runner_start(struct task_runner *runner, struct batch batch);

/* Runs and times the host's tasks. Returns their results, which last until the next call. */
const uint8_t *task_runner_run(struct task_runner *runner, struct batch batch);

/* Queues one of the GPU's tasks. `frames`, `mask` and `sums` are in device memory. */
MUST_USE bool task_runner_enqueue(struct task_runner *runner, const struct plan_task *task,
                                  struct batch batch, struct frame_slots frames,
                                  const uint8_t *mask, uint8_t *sums, struct error *err);

/* The index after the last task of the same plugin as the task at `first`. */
size_t tasks_end_of_plugin(const struct task_list *list, size_t first);
