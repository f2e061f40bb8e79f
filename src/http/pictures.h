/* All who are waiting for a picture: viewers of the preview, and requests for a snapshot, a mean or
 * a pixel. One copy of a frame serves all that are due, and with none waiting nothing is done.
 *
 * Threads:   the event loop's.
 * When full: a viewer that has not taken its last picture misses the next. */
#pragma once

#include "http/host.h"
#include "http/render.h"

struct call;
struct pictures;

enum wish { WISH_PREVIEW, WISH_SNAPSHOT, WISH_MEAN, WISH_PIXEL, WISH_COUNT };

struct picture_request {
    enum wish wish;
    int64_t period_ns;        /* Between two looks at the latest frame. */
    struct contrast contrast; /* A preview's. */
    uint32_t frames;          /* A mean's. */
    uint32_t x, y;            /* A pixel's. */
};

MUST_USE struct pictures *pictures_create(const struct http_host *host, struct error *err);

/* After the connections, and after the pipeline's threads have ended. Accepts NULL. */
void pictures_destroy(struct pictures *pictures);

/* Answers the call: at once if there can be no picture, and otherwise when it is made. */
void pictures_admit(const struct call *call, struct picture_request request);

/* No more frames will come. */
void pictures_end(struct pictures *pictures);

uint64_t pictures_taken(const struct pictures *pictures);
