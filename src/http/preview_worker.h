/* Encodes a copy of the latest frame as JPEG and PGM images, on a thread of idle priority. The
 * event loop allocates all buffers, so that it never waits for an allocator lock that this thread
 * holds.
 *
 * Threads:   call every function from the event loop.
 * Ownership: the worker owns `job` from preview_worker_start until `thread` is collected. */
#pragma once

#include <event2/buffer.h>

#include "base/async_worker.h"
#include "http/render.h"
#include "pipeline/pipeline.h"

enum { MOST_PREVIEWS = 16 };

/* Reference-counted, and shared by all responses that send it. */
struct encoded_image {
    size_t references;
    size_t *live_count; /* A counter of the images that exist. May be NULL. */
    size_t size;        /* 0 until it is encoded. */
    uint8_t bytes[];
};

MUST_USE struct encoded_image *
encoded_image_create(size_t room, size_t *live_count);   /* One reference; or NULL. */
void encoded_image_release(struct encoded_image *image); /* Accepts NULL. */

/* Appends its bytes without a copy. */
MUST_USE bool encoded_image_append(struct encoded_image *image, struct evbuffer *out);

struct preview_job {
    struct contrast wanted, used; /* `wanted` is all zeros for automatic contrast. */
    uint64_t after;               /* Skipped unless `latest.number` is above this. */
    struct encoded_image *jpeg;
};

/* A frame is added if `latest.number` is above `after`. The first run only sets `after`. */
struct mean_job {
    uint32_t wanted, count;
    uint64_t after;
    bool has_started;
    uint32_t *sums; /* NULL if no mean is wanted. */
    struct encoded_image *pgm;
};

struct image_job {
    struct preview_job previews[MOST_PREVIEWS];
    size_t preview_count;
    struct encoded_image *snapshot;
    struct mean_job mean;
};

/* All zeros until preview_worker_open. */
struct preview_worker {
    struct async_worker thread;
    struct snapshot_request latest;
    struct plane plane;
    uint32_t full_scale;
    uint8_t *colours; /* For `latest`. NULL unless the frames have channels. */
    struct thumbnail *thumbnail;
    struct image_job job;
};

/* Close it whatever the result. */
MUST_USE bool preview_worker_open(struct preview_worker *worker, struct error *err);

/* Call it after the pipeline's threads have ended. Returns false if the worker is still running;
 * it must then not be freed. */
MUST_USE bool preview_worker_close(struct preview_worker *worker);

/* Allocates the buffers for this source's frames. Later calls do nothing. */
MUST_USE bool preview_worker_allocate(struct preview_worker *worker, const struct source_info *info,
                                      struct error *err);

void preview_worker_start(struct preview_worker *worker, struct pipeline *pipeline,
                          bool has_viewers);
