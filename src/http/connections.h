/* evhttp with limits. libevent 2.1 caps neither the number of connections nor the time that a
 * request may take a byte at a time, and does not report new connections; this adds them.
 *
 * Threads: the event loop's. */
#pragma once

#include "http/exchange.h"
#include "net/listeners.h"
#include "net/tls.h"

struct connections;

/* Takes over the listeners, whatever the result. `on_request` must answer or keep the exchange.
 * Each new connection uses what `*tls` is at that time; NULL means plain HTTP. */
MUST_USE struct connections *
connections_create(struct event_base *base, const struct listeners *listeners, SSL_CTX *const *tls,
                   void (*on_request)(void *argument, struct exchange *exchange), void *argument,
                   struct error *err);
void connections_destroy(struct connections *connections); /* Accepts NULL. */

void connections_tick(struct connections *connections); /* Once a second. */

size_t connections_count(const struct connections *connections);

/* Whether every answer has been handed to its socket. */
bool connections_are_drained(const struct connections *connections);
