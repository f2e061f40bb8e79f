/* All who are waiting for a picture: viewers of the preview, and requests for a snapshot, a mean or
 * a pixel. One copy of a frame serves all that are due, and with none waiting nothing is done.
 *
 * Threads:   the event loop's.
 * When full: a viewer that has not taken its last picture misses the next. */
#pragma once

#include "http/host.h"

struct pictures;

MUST_USE struct pictures *pictures_create(const struct http_host *host, struct error *err);

/* After the connections, and after the pipeline's threads have ended. Accepts NULL. */
void pictures_destroy(struct pictures *pictures);

/* No more frames will come. */
void pictures_end(struct pictures *pictures);

uint64_t pictures_taken(const struct pictures *pictures);
