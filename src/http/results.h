/* The streams of /api/v1/results.
 *
 * Threads:   the event loop's.
 * When full: a reader that has not taken its last message misses frames and `status`. */
#pragma once

#include "http/host.h"

struct results_streams;

MUST_USE struct results_streams *results_streams_create(const struct http_host *host,
                                                        struct error *err);

/* Call it after the connections are closed. Accepts NULL. */
void results_streams_destroy(struct results_streams *all);

bool results_streams_are_open(const struct results_streams *all);
void results_streams_queue(struct results_streams *all, const struct message *message);
bool results_streams_hold_frame(const struct results_streams *all);
