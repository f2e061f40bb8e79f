/* Turns the sums of a batch into its frames' fields. */
#pragma once

#include "roi/backend.h"

/* One frame's sums, and the record whose fields they become. Its header is left as it is. */
struct summed_frame {
    const uint8_t *sums, *host_results;
    bool has_previous;
    struct record_header *record;
};

static inline struct summed_frame summed_frame_at(const struct plan *plan,
                                                  const struct batch_result *result, size_t index,
                                                  bool has_previous, struct record_header *record)
{
    const uint8_t *host_results = result->host_results;
    return (struct summed_frame){
        result->sums + index * plan->sums_bytes,
        host_results ? host_results + index * plan->host_result_bytes : NULL, has_previous, record};
}

/* Real-time. `pool` may be NULL. */
void measure_frames(const struct plan *plan, const struct summed_frame *frames, size_t count,
                    struct thread_pool *pool);
