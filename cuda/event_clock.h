/* Says when, on the host's monotonic clock, the GPU reached an event. It never waits.
 *
 * CUDA gives only the time between two events. So an anchor event is recorded, at a known host
 * time, on a stream that has no other work. That time is a float and the two clocks drift, so a
 * second anchor takes over about once a second.
 *
 * Threads: one. */
#pragma once

#include "cuda/device.h"

struct anchor {
    cudaEvent_t event;
    int64_t host_ns;
};

struct event_clock {
    cudaStream_t stream;
    struct anchor current, next;
    int64_t renewed_ns;
    bool has_current, has_next; /* The next is recorded, and not yet known to be reached. */
};

/* `clock` starts as all zeros. Close it whatever the result. */
MUST_USE bool event_clock_open(struct event_clock *clock, cudaStream_t idle_stream,
                               struct error *err);
void event_clock_close(struct event_clock *clock); /* Accepts all zeros. */

/* Call before recording an event that is to be placed. */
MUST_USE bool event_clock_renew(struct event_clock *clock, struct error *err);

/* For an event that was reached. The caller knows that it was not before `earliest_ns`, nor after
 * `latest_ns`; the result keeps to both, or else to the first. */
MUST_USE bool event_clock_place(struct event_clock *clock, cudaEvent_t event, int64_t earliest_ns,
                                int64_t latest_ns, int64_t *time_ns, struct error *err);

/* Between two events that were reached. Negative if `to` came first. */
MUST_USE bool event_elapsed(cudaEvent_t from, cudaEvent_t to, int64_t *elapsed_ns,
                            struct error *err);
