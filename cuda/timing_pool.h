/* Times the stages on the GPU with events, and never waits for one.
 *
 * The events are made at start-up and used in a circle. Those that were reached are read, oldest
 * first, and go back to the pool. Start times cost further calls, so only a listener that wants
 * them gets them.
 *
 * Threads:    one.
 * When empty: the stage runs untimed, and the listener is told that a sample was skipped. */
#pragma once

#include "cuda/device.h"

struct timing_pool;

MUST_USE struct timing_pool *timing_pool_create(uint32_t event_count, const struct device *device,
                                                const struct backend_listener *listener,
                                                struct error *err);
void timing_pool_destroy(struct timing_pool *pool); /* Accepts NULL. */

/* Put these around a stage's work on its stream. `time` says what is timed. The next stage on
 * the same stream may begin without an end, and the two then share an event. */
MUST_USE bool timing_pool_begin(struct timing_pool *pool, struct stage_time time,
                                cudaStream_t stream, struct error *err);
MUST_USE bool timing_pool_end(struct timing_pool *pool, cudaStream_t stream, struct error *err);

/* Reports the finished stages to the listener. Not while a stage is open, nor from a host
 * function, which may call no CUDA. */
MUST_USE bool timing_pool_poll(struct timing_pool *pool, struct error *err);
