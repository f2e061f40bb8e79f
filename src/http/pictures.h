/* The routes that need a frame's pixels: the preview, a snapshot, a mean and a single pixel. One
 * copy of a frame serves all requests that are due. Without requests, no frame is copied.
 *
 * Threads:   the event loop's.
 * When full: a viewer that has not read its last picture misses the next one. */
#pragma once

#include "http/host.h"

struct pictures;

MUST_USE struct pictures *pictures_create(const struct http_host *host, struct error *err);

/* Call it after the connections are closed and the pipeline's threads have ended. Accepts NULL. */
void pictures_destroy(struct pictures *pictures);

/* Ends all requests, because no more frames will come. */
void pictures_end(struct pictures *pictures);

/* The number of frames that were copied for pictures. */
uint64_t pictures_taken(const struct pictures *pictures);
