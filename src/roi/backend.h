/* What the pipeline needs from a back end. It never knows which one it has.
 *
 * Order:     allocate_frames once, load_plan, then submit and collect. Load another plan only
 *            with no batch in flight.
 * Threads:   one at a time. `submit` and `collect` are real-time: they allocate nothing, and wait
 *            for nothing but, on the CPU, their own arithmetic.
 * Ownership: the back end owns the frames. A batch's slots must stay untouched from its `submit`
 *            until it is collected. The listener must outlive the back end, and a plan its use. If
 *            load_plan fails, the plan before it stays. */
#pragma once

#include "base/thread_pool.h"
#include "base/wake.h"
#include "roi/plan.h"

enum backend_stage { BACKEND_UPLOAD, BACKEND_COMPUTE, BACKEND_DOWNLOAD, BACKEND_STAGE_COUNT };

/* Frames in consecutive slots, going on at slot 0 after the last. */
struct batch {
    uint32_t first_slot, frame_count;
    /* The slot before the first has the frame that was last submitted under this plan, and stays
     * untouched as long as the batch's own. */
    bool has_previous;
    uint64_t first_seq; /* Only handed back, to name the batch. */
};

/* One stage of one batch. */
struct stage_time {
    enum backend_stage stage;
    struct batch batch;
    int64_t start_ns; /* On the monotonic clock. A GPU gives it only to a listener that wants it. */
    int64_t duration_ns;
};

/* Called from inside `submit` and `collect`. */
struct backend_listener {
    void (*stage_timed)(void *context, const struct stage_time *time);
    void (*timing_skipped)(void *context);
    void *context;
    const struct wake *wake; /* Signalled, from any thread, when `collect` may have a batch. */
    bool wants_starts;
    struct thread_pool *pool; /* For work on the host; may be NULL. */
};

struct batch_result {
    struct batch batch;
    const uint8_t *sums; /* plan->sums_bytes for each frame. Valid until the next call. */
};

enum collect_result { COLLECT_NOTHING, COLLECT_DONE, COLLECT_FAILED };

/* While a batch is in flight, call `collect` at least this often: a failed GPU signals nothing. */
#define BACKEND_POLL_NS INT64_C(100000000)

struct backend;

struct backend_ops {
    uint8_t *(*allocate_frames)(struct backend *backend, const struct plane *plane,
                                uint32_t slot_count, struct error *err);
    bool (*load_plan)(struct backend *backend, const struct plan *plan, uint32_t max_batch,
                      const struct backend_listener *listener, struct error *err);
    /* Only while fewer than `depth` batches are in flight. */
    bool (*submit)(struct backend *backend, struct batch batch, struct error *err);
    /* The oldest batch in flight, if it has finished. */
    enum collect_result (*collect)(struct backend *backend, struct batch_result *result,
                                   struct error *err);
    void (*destroy)(struct backend *backend);
};

struct backend {
    const struct backend_ops *ops;
    const char *name;      /* For `hello`. */
    char description[160]; /* For people. */
    bool is_pinned;
    bool computes_in_submit; /* Rather than on streams of its own. */
    uint32_t depth;
    /* After a failure while streaming, anything that waits for the device may hang, its runtime's
     * exit handlers too. Do not destroy the back end or its listener; leave with _exit. */
    bool is_broken;
};

/* For callers that have nothing else to do, such as the self-test. */

/* A listener that takes no notice of timings. */
struct backend_listener backend_null_listener(const struct wake *wake);

/* Blocks until the oldest batch in flight is finished. `wake` is the listener's. */
MUST_USE bool backend_await(struct backend *backend, const struct wake *wake,
                            struct batch_result *result, struct error *err);
