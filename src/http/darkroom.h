/* Turns a copy of the latest frame into what was ordered, on a thread that runs only where no other
 * would. The loop makes all the buffers: it must never wait for a lock of that thread's allocator.
 *
 * Threads:   every call is the event loop's.
 * Ownership: an order is the darkroom's from darkroom_start until its worker is collected. */
#pragma once

#include <event2/buffer.h>

#include "base/async_worker.h"
#include "http/render.h"
#include "pipeline/pipeline.h"

enum { DARKROOM_MOST_PRINTS = 16 };

/* An encoded picture, shared by all who get it. */
struct print {
    size_t references;
    size_t *tally; /* Counts it while it lives. May be NULL. */
    size_t size;   /* 0 until it is made. */
    uint8_t bytes[];
};

MUST_USE struct print *print_create(size_t room, size_t *tally); /* One reference; or NULL. */
void print_release(struct print *print);                         /* Accepts NULL. */

/* Appends its bytes without a copy. */
MUST_USE bool print_append(struct print *print, struct evbuffer *out);

struct preview_order {
    struct contrast wanted, used; /* All zeros is wanted for the picture's own. */
    uint64_t after;               /* Not made unless the latest's number is above this. */
    struct print *jpeg;
};

/* A frame counts if the latest's number is above `after`; the first look only sets that. */
struct mean_order {
    uint32_t wanted, count;
    uint64_t after;
    bool has_looked;
    uint32_t *sums; /* NULL for no order. */
    struct print *pgm;
};

struct order {
    struct preview_order previews[DARKROOM_MOST_PRINTS];
    size_t preview_count;
    struct print *snapshot;
    struct mean_order mean;
};

/* All zeros until darkroom_open. */
struct darkroom {
    struct async_worker worker;
    struct snapshot_request latest;
    struct plane plane;
    uint32_t full_scale;
    struct thumbnail *thumbnail;
    struct order order;
};

/* Close it whatever the result. */
MUST_USE bool darkroom_open(struct darkroom *darkroom, struct error *err);

/* After the pipeline's threads have ended. False if it is still at work, and must be left alone. */
MUST_USE bool darkroom_close(struct darkroom *darkroom);

/* Makes room for frames of this source, unless that is done. */
MUST_USE bool darkroom_equip(struct darkroom *darkroom, const struct source_info *info,
                             struct error *err);

void darkroom_start(struct darkroom *darkroom, struct pipeline *pipeline);
