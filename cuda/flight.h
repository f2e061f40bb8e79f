/* One batch on its way through the three streams:
 *
 *   upload stream     copy the rows, record `uploaded`
 *   compute stream    wait for `uploaded`, run the kernels, record `computed`
 *   download stream   wait for `computed`, bring the sums, record `downloaded`, call the host
 *
 * A flight owns its buffers and events, and is its own callback's argument, until it has landed.
 * So the only waits are the two above, and nothing of one batch can be overwritten by the next. */
#pragma once

#include <stdatomic.h>

#include "cuda/device_correction.h"
#include "cuda/device_plan.h"
#include "cuda/timing_pool.h"

/* What the flights of one plan have in common. */
struct route {
    const struct device *device;
    const struct plan *plan;
    const struct backend_listener *listener;
    struct device_plan loaded;
    struct device_correction correction;
    struct timing_pool *timers;
    struct pinned ring;
    uint8_t *device_frames; /* Slot for slot with the ring. NULL when kernels read the ring. */
    uint32_t slot_count;
    bool downloads_by_kernel;
};

struct flight {
    const struct route *route;
    struct batch batch;
    uint64_t frames_before; /* Under this plan. */
    uint8_t *device_sums;
    struct pinned sums;
    cudaEvent_t uploaded, computed, downloaded;
    atomic_bool was_called_back;
};

/* `flight` starts as all zeros. Free it whatever the result. */
MUST_USE bool flight_allocate(struct flight *flight, const struct route *route, uint32_t max_batch,
                              struct error *err);
void flight_free(struct flight *flight);

/* Queues all of the batch's work, and waits for none of it. */
MUST_USE bool flight_start(struct flight *flight, struct batch batch, uint64_t frames_before,
                           struct error *err);

/* The runtime loads a kernel's code and starts its callback thread on first use, which takes many
 * milliseconds. This spends them on no frame at all, and blocks until they are spent. */
MUST_USE bool flight_rehearse(struct flight *flight, struct error *err);
