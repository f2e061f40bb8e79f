/* One HTTP connection and its current request.
 *
 * Threads:   the event loop's.
 * Ownership: a handler ends with an answer, or keeps the exchange by exchange_keep until it gives
 *            one. No call here frees an exchange: that happens in a later turn of the loop. */
#pragma once

#include <event2/buffer.h>
#include <event2/http.h>
#include <sys/queue.h>

#include "base/buffer.h"
#include "base/error.h"

#define JSON_TYPE "application/json"

#ifndef HTTP_FORBIDDEN
#define HTTP_FORBIDDEN 403
#endif
enum { HTTP_UNAUTHORIZED = 401, HTTP_UNPROCESSABLE = 422 };

enum exchange_state {
    EXCHANGE_READING,   /* It is waiting for a request, or for the rest of one. */
    EXCHANGE_WORKING,   /* A handler has the request. */
    EXCHANGE_ANSWERING, /* An answer or a stream is going out. */
};

struct exchange {
    TAILQ_ENTRY(exchange) link;
    struct connections *connections;
    struct bufferevent *socket;
    struct evhttp_connection *connection; /* NULL until it is known. */
    struct event *timer;
    bool has_progressed, is_aborted, is_websocket;
    uint64_t tls_bytes_sent; /* When the timer last ran. */

    enum exchange_state state;
    struct evhttp_request *request; /* NULL once the whole answer has been given. */
    void (*on_disconnect)(void *owner);
    void *owner;
    bool is_long_running; /* A stream or a mean. It is never closed to make room. */
};

const char *exchange_header(const struct exchange *exchange, const char *name); /* Or NULL. */
void exchange_set_header(struct exchange *exchange, const char *name, const char *value);

/* If the client leaves before the answer is whole, `on_disconnect` is called, and the exchange is
 * gone. */
void exchange_keep(struct exchange *exchange, void (*on_disconnect)(void *owner), void *owner);

/* Returns the buffer that exchange_send sends as the body. */
struct evbuffer *exchange_body(const struct exchange *exchange);
void exchange_send(struct exchange *exchange, int status, const char *type);

/* Frees `text`. If it ran out of memory, an error is sent instead. */
void exchange_send_text(struct exchange *exchange, int status, const char *type,
                        struct buffer *text);
PRINTF_LIKE(3, 4)
void exchange_refuse(struct exchange *exchange, int status, const char *format, ...);

/* A streamed response, or a WebSocket if the client asks for one. Call exchange_keep first.
 * exchange_push empties `chunk`. */
void exchange_start_stream(struct exchange *exchange, const char *type);
void exchange_push(struct exchange *exchange, struct evbuffer *chunk);
void exchange_end_stream(struct exchange *exchange);

/* The bytes that the socket has not taken yet. */
size_t exchange_backlog(const struct exchange *exchange);

/* Closes the connection, in the next turn of the loop. */
void exchange_abort(struct exchange *exchange);
