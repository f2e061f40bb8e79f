#include "http/connections.h"

#include <errno.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <event2/event.h>
#include <event2/listener.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/memory.h"

enum {
    MOST_CONNECTIONS = 64,
    PROTECTED_NEWEST = 8, /* A browser opens six at once, before it sends a request. */
    PATIENCE_S = 10,
    MOST_HEADER_BYTES = 8 * 1024,
    MOST_BODY_BYTES = 128 * 1024
};

struct connections {
    struct event_base *base;
    struct evhttp *http;
    SSL_CTX *const *tls;
    struct evconnlistener *listeners[MAX_LISTENERS];
    size_t listener_count;
    TAILQ_HEAD(, exchange) exchanges; /* Ordered by time in their state, longest first. */
    size_t count;
    void (*on_request)(void *argument, struct exchange *exchange);
    void *argument;
};

static void move_to_back(struct exchange *exchange)
{
    TAILQ_REMOVE(&exchange->connections->exchanges, exchange, link);
    TAILQ_INSERT_TAIL(&exchange->connections->exchanges, exchange, link);
}

static void on_input(struct evbuffer *input, const struct evbuffer_cb_info *change, void *argument)
{
    (void)change;
    struct exchange *exchange = argument;
    /* While a stream is going out, libevent keeps all that the client sends. A browser sends
     * nothing on these WebSockets but its wish to close. */
    if (evbuffer_get_length(input) > (exchange->is_websocket ? 0 : 2 * (size_t)MOST_BODY_BYTES))
        exchange_abort(exchange);
}

static void on_output(struct evbuffer *output, const struct evbuffer_cb_info *change,
                      void *argument)
{
    (void)output;
    struct exchange *exchange = argument;
    exchange->has_progressed =
        exchange->has_progressed || change->n_deleted > 0 || change->orig_size == 0;
    if (change->orig_size == 0 && !exchange->is_long_running) /* An answer begins. */
        move_to_back(exchange);
}

static void forget(struct exchange *exchange)
{
    TAILQ_REMOVE(&exchange->connections->exchanges, exchange, link);
    exchange->connections->count--;
    evbuffer_remove_cb(bufferevent_get_input(exchange->socket), on_input, exchange);
    evbuffer_remove_cb(bufferevent_get_output(exchange->socket), on_output, exchange);
    if (!exchange->connection)
        bufferevent_decref(exchange->socket);
    event_free(exchange->timer);
    free(exchange);
}

static void on_close(struct evhttp_connection *connection, void *argument)
{
    struct exchange *exchange = argument;
    evhttp_connection_set_closecb(connection, NULL, NULL);
    /* libevent would close the socket first, and then take out of epoll a number that may be
     * another thread's by then. */
    bufferevent_disable(exchange->socket, EV_READ | EV_WRITE);
    SSL *tls = bufferevent_openssl_get_ssl(exchange->socket);
    if (tls && exchange_backlog(exchange) == 0)
        tls_send_end(tls);
    if (exchange->on_disconnect)
        exchange->on_disconnect(exchange->owner);
    /* After an error, libevent leaves a request that was being answered to us. */
    if (exchange->request && !evhttp_request_get_connection(exchange->request))
        evhttp_request_free(exchange->request);
    forget(exchange);
}

static void await_request(struct exchange *exchange)
{
    exchange->state = EXCHANGE_READING;
    move_to_back(exchange);
    if (!exchange->is_aborted)
        event_add(exchange->timer, &(struct timeval){.tv_sec = PATIENCE_S});
}

/* Slow clients must not be able to keep a new one out. Long-running exchanges are limited to
 * fewer than all connections, so there is always another one to close. */
static void make_room(struct connections *connections)
{
    size_t staying = 0;
    struct exchange *exchange, *idlest = NULL, *slowest = NULL;
    TAILQ_FOREACH (exchange, &connections->exchanges, link) {
        if (exchange->is_aborted || !exchange->connection)
            continue;
        staying++;
        if (staying > MOST_CONNECTIONS + 1 - PROTECTED_NEWEST || exchange->is_long_running)
            continue;
        if (!idlest && exchange->state == EXCHANGE_READING)
            idlest = exchange;
        if (!slowest)
            slowest = exchange;
    }
    if (slowest && staying > MOST_CONNECTIONS)
        exchange_abort(idlest ? idlest : slowest);
}

/* By now libevent has made its connection, which is the argument of the socket's callbacks. */
static void adopt(struct exchange *exchange)
{
    void *connection = NULL;
    bufferevent_getcb(exchange->socket, NULL, NULL, NULL, &connection);
    if (!connection) {
        forget(exchange);
        return;
    }
    exchange->connection = connection;
    bufferevent_decref(exchange->socket);
    evhttp_connection_set_closecb(connection, on_close, exchange);
    setsockopt(bufferevent_getfd(exchange->socket), IPPROTO_TCP, TCP_NODELAY, &(int){1},
               sizeof(int));
    await_request(exchange);
    make_room(exchange->connections);
}

/* With TLS, a large piece of an answer stays in the backlog until the last of it is sent. */
static void note_tls_progress(struct exchange *exchange)
{
    SSL *tls = bufferevent_openssl_get_ssl(exchange->socket);
    uint64_t sent = tls ? BIO_number_written(SSL_get_wbio(tls)) : 0;
    exchange->has_progressed = exchange->has_progressed || sent != exchange->tls_bytes_sent;
    exchange->tls_bytes_sent = sent;
}

static void on_timer(evutil_socket_t fd, short events, void *argument)
{
    (void)fd;
    (void)events;
    struct exchange *exchange = argument;
    if (!exchange->connection) {
        adopt(exchange);
        return;
    }
    note_tls_progress(exchange);
    bool is_stuck = exchange_backlog(exchange) > 0 && !exchange->has_progressed;
    if (exchange->is_aborted || exchange->state == EXCHANGE_READING || is_stuck) {
        evhttp_connection_free(exchange->connection);
        return;
    }
    exchange->has_progressed = false;
    event_add(exchange->timer, &(struct timeval){.tv_sec = PATIENCE_S});
}

/* The handshake does not block, and counts towards the time that the first request may take. */
static struct bufferevent *make_socket(struct event_base *base, SSL_CTX *context)
{
    if (!context)
        return bufferevent_socket_new(base, -1, 0);
    SSL *tls = SSL_new(context);
    return tls ? bufferevent_openssl_socket_new(base, -1, tls, BUFFEREVENT_SSL_ACCEPTING,
                                                BEV_OPT_CLOSE_ON_FREE)
               : NULL;
}

/* Without memory, libevent makes a socket of its own, whose request on_request refuses. */
static struct bufferevent *on_accept(struct event_base *base, void *argument)
{
    struct connections *connections = argument;
    struct exchange *exchange = calloc(1, sizeof *exchange);
    struct event *timer = exchange ? evtimer_new(base, on_timer, exchange) : NULL;
    struct bufferevent *socket = timer ? make_socket(base, *connections->tls) : NULL;
    if (!socket || !evbuffer_add_cb(bufferevent_get_input(socket), on_input, exchange) ||
        !evbuffer_add_cb(bufferevent_get_output(socket), on_output, exchange)) {
        if (socket)
            bufferevent_free(socket);
        if (timer)
            event_free(timer);
        free(exchange);
        return NULL;
    }
    *exchange = (struct exchange){.connections = connections, .socket = socket, .timer = timer};
    TAILQ_INSERT_TAIL(&connections->exchanges, exchange, link);
    connections->count++;
    bufferevent_incref(socket);
    event_active(timer, EV_TIMEOUT, 0);
    return socket;
}

static void on_answered(struct evhttp_request *request, void *argument)
{
    (void)request;
    await_request(argument);
}

static void on_request(struct evhttp_request *request, void *argument)
{
    struct connections *connections = argument;
    struct exchange *exchange;
    TAILQ_FOREACH (exchange, &connections->exchanges, link) {
        if (exchange->connection == evhttp_request_get_connection(request))
            break;
    }
    if (!exchange) {
        evhttp_send_error(request, HTTP_SERVUNAVAIL, NULL);
        return;
    }
    exchange->state = EXCHANGE_WORKING;
    move_to_back(exchange);
    exchange->request = request;
    evhttp_request_set_on_complete_cb(request, on_answered, exchange);
    connections->on_request(connections->argument, exchange);
}

/* Without descriptors the socket stays readable, and the loop would spin. The tick tries again. */
static void on_accept_error(struct evconnlistener *listener, void *http)
{
    (void)http;
    log_once(LOG_LEVEL_WARNING, "http: cannot take another connection: %s", strerror(errno));
    evconnlistener_disable(listener);
}

void connections_tick(struct connections *connections)
{
    for (size_t i = 0; i < connections->listener_count; i++)
        evconnlistener_enable(connections->listeners[i]);
}

struct connections *connections_create(struct event_base *base, const struct listeners *listeners,
                                       SSL_CTX *const *tls,
                                       void (*handler)(void *argument, struct exchange *exchange),
                                       void *argument, struct error *err)
{
    struct connections *connections = memory_new(1, sizeof *connections, "the HTTP server", err);
    struct evhttp *http = connections ? evhttp_new(base) : NULL;
    if (connections) {
        *connections =
            (struct connections){base, http, tls, .on_request = handler, .argument = argument};
        TAILQ_INIT(&connections->exchanges);
    }
    for (size_t i = 0; i < listeners->count; i++) {
        struct evhttp_bound_socket *bound =
            http ? evhttp_accept_socket_with_handle(http, listeners->fds[i]) : NULL;
        if (!bound) {
            close(listeners->fds[i]);
            continue;
        }
        connections->listeners[connections->listener_count++] =
            evhttp_bound_socket_get_listener(bound);
        evconnlistener_set_error_cb(evhttp_bound_socket_get_listener(bound), on_accept_error);
    }
    if (!http || connections->listener_count < listeners->count) {
        connections_destroy(connections);
        error_set_errno(err, ENOMEM, "cannot start the HTTP server");
        return NULL;
    }

    evhttp_set_max_headers_size(http, MOST_HEADER_BYTES);
    evhttp_set_max_body_size(http, MOST_BODY_BYTES);
    evhttp_set_allowed_methods(http, UINT16_MAX);
    /* libevent's timeout would end a stream whose client sends nothing. */
    evhttp_set_timeout(http, 10 * 365 * 86400);
    evhttp_set_bevcb(http, on_accept, connections);
    evhttp_set_gencb(http, on_request, connections);
    return connections;
}

void connections_destroy(struct connections *connections)
{
    if (!connections)
        return;
    for (struct exchange *exchange = TAILQ_FIRST(&connections->exchanges), *next; exchange;
         exchange = next) {
        next = TAILQ_NEXT(exchange, link);
        if (exchange->connection)
            evhttp_connection_free(exchange->connection);
        else
            forget(exchange);
    }
    if (connections->http)
        evhttp_free(connections->http);
    free(connections);
}

size_t connections_count(const struct connections *connections)
{
    return connections->count;
}

bool connections_are_drained(const struct connections *connections)
{
    const struct exchange *exchange;
    TAILQ_FOREACH (exchange, &connections->exchanges, link) {
        if (exchange_backlog(exchange) > 0)
            return false;
    }
    return true;
}
