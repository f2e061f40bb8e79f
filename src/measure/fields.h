/* Turns the sums of a batch into its frames' fields, but only into those that someone reads.
 *
 * The readers that a job has from start to end mark their fields before it is compiled. One that
 * comes and goes calls derivation_want_all, and takes only records that derivation_is_whole.
 *
 * Threads:   measure_frames is the process thread's. Any thread may make the last two calls.
 * Ownership: the plan must outlive the derivation. */
#pragma once

#include "roi/backend.h"

struct derivation;

/* `is_read` has a flag for each FIELD_ALIGNMENT bytes of the record, which is set where a field
 * that is read begins. NULL stands for all fields. `reference_sums` are those of the reference
 * picture, or NULL without one. They must outlive the derivation. */
MUST_USE struct derivation *derivation_compile(const struct plan *plan, const bool *is_read,
                                               const uint8_t *reference_sums, struct error *err);
void derivation_destroy(struct derivation *derivation); /* Accepts NULL. */

/* One frame's sums, and the record whose fields they become. Its header must be filled. */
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

/* Real-time. Takes at least one frame, in the order of their `seq`. `pool` may be NULL. */
void measure_frames(struct derivation *derivation, const struct summed_frame *frames, size_t count,
                    struct thread_pool *pool);

/* Whether later batches get the unmarked fields too. */
void derivation_want_all(struct derivation *derivation, bool wants_all);

/* For a frame that has been measured: true only if its record has every field. */
bool derivation_is_whole(const struct derivation *derivation, uint64_t seq);
