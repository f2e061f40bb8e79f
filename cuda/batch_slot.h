/* One batch on its way through the three streams:
 *
 *   upload stream     copy or shift the rows, record `uploaded`
 *   compute stream    wait for `uploaded`, run the kernels and the plugins, record `computed`
 *   download stream   wait for `computed`, bring the sums, record `finished`
 *
 * A batch that starts with nothing in flight has nothing to overlap with. It uploads on the compute
 * stream, and if its sums are small, its kernels write them to the host and it has no download.
 *
 * A batch slot has its own buffers and events until it is collected, so nothing of one batch can be
 * overwritten by the next. */
#pragma once

#include <stdatomic.h>

#include "cuda/channel_ring.h"
#include "cuda/device_plan.h"
#include "cuda/timing_pool.h"
#include "roi/tasks.h"

/* What the batches of one plan have in common. */
struct batch_context {
    const struct device *device;
    const struct plan *plan;
    const struct backend_listener *listener;
    struct device_plan loaded;
    struct task_runner *tasks;
    struct timing_pool *timers;
    struct pinned ring;
    uint32_t slot_count;
    /* The frames in flight and the one before them, in the order of submission. NULL if no batch
     * is uploaded. */
    uint8_t *device_frames;
    uint32_t device_slot_count;
    struct channel_ring colours[CHANNEL_COUNT];
    bool is_mapped, downloads_by_kernel;
    atomic_uint callbacks; /* Queued, and not yet over. One can outlast its batch. */
};

struct batch_slot {
    struct batch_context *context;
    struct batch batch;
    uint64_t frames_before; /* Submitted, under any plan. */
    bool is_alone, uploads, downloads;
    bool has_callback;
    uint8_t *device_sums;
    struct pinned sums;
    cudaEvent_t uploaded, computed, finished;
};

/* `slot` starts as all zeros. Free it whatever the result. */
MUST_USE bool batch_slot_allocate(struct batch_slot *slot, struct batch_context *context,
                                  uint32_t max_batch, struct error *err);
void batch_slot_free(struct batch_slot *slot);

/* Queues all of the batch's work, and waits for none of it. `ahead` is the newest batch in flight,
 * or NULL. */
MUST_USE bool batch_slot_start(struct batch_slot *slot, struct batch batch, uint64_t frames_before,
                               const struct batch_slot *ahead, struct error *err);

/* Has a host function signal the listener's wake after `finished`. A second call does nothing. */
MUST_USE bool batch_slot_queue_callback(struct batch_slot *slot, struct error *err);

/* The runtime loads a kernel's code and starts its callback thread on first use, which takes many
 * milliseconds. This spends them on no frame at all, and blocks until they are spent. */
MUST_USE bool batch_slot_warm_up(struct batch_slot *slot, struct error *err);
