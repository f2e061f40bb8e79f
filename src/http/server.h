/* The HTTP server: the page, the API and the metrics. docs/reference/http.md is the contract.
 *
 * Threads:   the event loop's. No call blocks, but for http_create, which may look up a name.
 * Ownership: the settings and what the host points to must outlive it. It keeps a hello's layout
 *            until the next hello. */
#pragma once

#include "control/http_settings.h"
#include "http/host.h"

struct http;

/* Checks what can be checked without opening a socket or writing a file. */
MUST_USE bool http_check(const struct http_settings *settings, struct error *err);

MUST_USE struct http *http_create(const struct http_settings *settings, const char *state_dir,
                                  const struct http_host *host, struct error *err);

/* All the rest accept NULL. */

/* Call once the pipeline's threads have ended, and every task is finished. */
void http_destroy(struct http *http);

/* Takes each message that the outputs get. A frame is at most copied, and sent a little later. */
void http_queue(struct http *http, const struct message *message);

/* Whether a client is reading frames. It may show any field, so give it only whole records. */
bool http_reads_frames(const struct http *http);

void http_tick(struct http *http); /* Once a second. */
bool http_is_drained(const struct http *http);

/* Whether a frame waits for a timer, to be sent to the pages. */
bool http_holds_frame(const struct http *http);
