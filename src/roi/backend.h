/* What the pipeline needs from a back end. It never knows which one it has.
 *
 * Order:     allocate_frames once; `prepare` and commit a plan; then `submit` and `collect`.
 *            Another plan may be prepared and committed at any time. Batches are collected in the
 *            order in which they were submitted, each under the plan that it was submitted with.
 * Threads:   backend_commit, `submit` and `collect` belong to one thread, and are real-time: they
 *            allocate nothing, and wait only for the host's own arithmetic and in a plugin_host.
 *            `prepare` and `release` may run beside them on one other thread.
 * Ownership: the back end owns the slots. A batch's frames must stay untouched from its `submit`
 *            until it is collected. The listener must outlive the back end, and a plan its use. */
#pragma once

#include "base/thread_pool.h"
#include "base/wake.h"
#include "frame/ring.h"
#include "roi/plan.h"

enum backend_stage { BACKEND_UPLOAD, BACKEND_COMPUTE, BACKEND_DOWNLOAD, BACKEND_STAGE_COUNT };

/* Frames in consecutive slots, going on at slot 0 after the last. */
struct batch {
    uint32_t first_slot, frame_count;
    /* The slot before the first has the frame that was last submitted under this plan, and stays
     * untouched as long as the batch's own. */
    bool has_previous;
    uint64_t first_seq; /* Only handed back, to name the batch. */
    /* The slots' 16-bit samples, the previous frame's too, still need shifting right by this. */
    uint32_t shift;
};

/* One stage of one batch. */
struct stage_time {
    enum backend_stage stage;
    struct batch batch;
    int64_t start_ns; /* On the monotonic clock. A GPU gives it only to a listener that wants it. */
    int64_t duration_ns;
    const struct measure *plugin; /* If set, this is that plugin's time, and not the stage's. */
};

/* The ring, as the batch that is being measured finds it. */
struct ring_backlog {
    uint64_t arrived; /* Frames that have entered it since the start. */
    uint32_t waiting; /* Those that are not yet measured, with the batch's own. */
    uint32_t room;
    bool is_live; /* The source does not wait for room. */
    bool is_over; /* The run is ending, and can wait for nothing more. */
};

/* For plugins that run in another process. Each function gets the listener's `context`. */
struct plugin_host {
    struct ring_backlog (*backlog)(void *context);
    /* Sleeps until `fd` can be read, a frame arrives or a moment has passed. False if it is over.
     */
    bool (*wait)(void *context, int fd);
    void (*count_errors)(void *context, uint32_t frames);
};

/* Called from inside `submit` and `collect`. */
struct backend_listener {
    void (*stage_timed)(void *context, const struct stage_time *time);
    void (*timing_skipped)(void *context);
    void *context;
    const struct wake *wake; /* Signalled, from any thread, when `collect` may have a batch. */
    bool wants_starts;
    struct thread_pool *pool;         /* For work on the host; may be NULL. */
    const struct frame_stamp *stamps; /* For plugins: one for each slot. NULL gives them zeros. */
    const struct frame_ref *frames;   /* Where each slot's frame is. NULL if all are in theirs. */
    bool spins;     /* It calls `collect` in a loop without sleeping, so `wake` is not signalled. */
    bool may_shift; /* Whether any batch can have a `shift`. */
    const struct plugin_host *plugin_host; /* With NULL, batches wait as long as plugins take. */
};

struct batch_result {
    struct batch batch;
    /* plan->sums_bytes and plan->host_result_bytes for each frame. Valid until the next call. */
    const uint8_t *sums, *host_results;
};

enum collect_result { COLLECT_NOTHING, COLLECT_DONE, COLLECT_FAILED };

/* While a batch is in flight, call `collect` at least this often: a failed GPU signals nothing. */
#define BACKEND_POLL_NS INT64_C(100000000)

struct backend;
struct prepared_plan; /* Each back end defines its own. */

struct backend_ops {
    uint8_t *(*allocate_frames)(struct backend *backend, const struct plane *plane,
                                uint32_t slot_count, struct error *err);
    /* Allocates and uploads all that a plan needs. `max_batch` is the same for every plan, and at
     * most that of the plan's target if it has plugins. */
    struct prepared_plan *(*prepare)(struct backend *backend, const struct plan *plan,
                                     uint32_t max_batch, const struct backend_listener *listener,
                                     struct error *err);
    /* For a plan that was never committed, or that backend_commit has returned. It waits for any of
     * the plan's batches that were not collected. Accepts NULL. */
    void (*release)(struct prepared_plan *prepared);
    /* Only while fewer than `depth` batches are in flight. */
    bool (*submit)(struct backend *backend, struct batch batch, struct error *err);
    /* The oldest batch in flight, if it has finished. */
    enum collect_result (*collect)(struct backend *backend, struct batch_result *result,
                                   struct error *err);
    void (*destroy)(struct backend *backend); /* With the committed plan. */
};

struct backend {
    const struct backend_ops *ops;
    const char *name;        /* For `hello`. */
    char description[160];   /* For people. */
    bool is_pinned;          /* Its device reads only slots, so the luma's `read_spans` go there. */
    bool computes_in_submit; /* Rather than on streams of its own. */
    uint32_t depth;
    /* After a failure while streaming, anything that waits for the device may hang, its runtime's
     * exit handlers too. Do not destroy the back end or its listener; leave with _exit. */
    bool is_broken;
    void *cuda_stream;               /* For a plan's target. */
    struct prepared_plan *committed; /* The one that `submit` uses. */
};

/* Later batches use this plan, which the back end then owns. Returns the one before it, or NULL. */
static inline struct prepared_plan *backend_commit(struct backend *backend,
                                                   struct prepared_plan *prepared)
{
    struct prepared_plan *previous = backend->committed;
    backend->committed = prepared;
    return previous;
}

/* For callers that have nothing else to do, such as the self-test. */

/* Prepares a plan, commits it and releases the one before it. */
MUST_USE bool backend_load(struct backend *backend, const struct plan *plan, uint32_t max_batch,
                           const struct backend_listener *listener, struct error *err);

/* A listener that takes no notice of timings. */
struct backend_listener backend_null_listener(const struct wake *wake);

/* Blocks until the oldest batch in flight is finished. `wake` is the listener's. */
MUST_USE bool backend_await(struct backend *backend, const struct wake *wake,
                            struct batch_result *result, struct error *err);
