/* One batch on its way through the three streams:
 *
 *   upload stream     copy the rows, record `uploaded`
 *   compute stream    wait for `uploaded`, run the kernels and the plugins, record `computed`
 *   download stream   wait for `computed`, bring the sums, record `downloaded`, call the host
 *
 * A batch slot has its own buffers and events, and is its callback's argument, until it is
 * collected. So the only waits are the two above, and nothing of one batch can be overwritten by
 * the next. */
#pragma once

#include <stdatomic.h>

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
    uint8_t *device_frames; /* Laid out as the ring is. NULL when kernels read the ring. */
    uint32_t slot_count;
    bool downloads_by_kernel;
};

struct batch_slot {
    const struct batch_context *context;
    struct batch batch;
    uint64_t frames_before; /* Under this plan. */
    uint8_t *device_sums;
    struct pinned sums;
    cudaEvent_t uploaded, computed, downloaded;
    atomic_bool was_called_back;
};

/* `slot` starts as all zeros. Free it whatever the result. */
MUST_USE bool batch_slot_allocate(struct batch_slot *slot, const struct batch_context *context,
                                  uint32_t max_batch, struct error *err);
void batch_slot_free(struct batch_slot *slot);

/* Queues all of the batch's work, and waits for none of it. */
MUST_USE bool batch_slot_start(struct batch_slot *slot, struct batch batch, uint64_t frames_before,
                               struct error *err);

/* The runtime loads a kernel's code and starts its callback thread on first use, which takes many
 * milliseconds. This spends them on no frame at all, and blocks until they are spent. */
MUST_USE bool batch_slot_warm_up(struct batch_slot *slot, struct error *err);
