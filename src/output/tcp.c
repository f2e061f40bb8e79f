/* The TCP output. Each client has its own backlog, so one that stops reading costs no other a
 * frame. Messages are written as soon as they are flushed; the loop watches a socket for room only
 * after it has been found full. */
#include <errno.h>
#include <event2/listener.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

#include "base/log.h"
#include "net/allow.h"
#include "net/listeners.h"
#include "output/output.h"

enum { MAX_CLIENTS = 1024, PARTS_PER_WRITE = 256 };

/* A quarter of an hour in all, which is about as long as the kernel tries to deliver a write. */
enum { PROBE_AFTER_S = 60, PROBE_EVERY_S = 20, PROBE_COUNT = 42 };

struct tcp_settings {
    struct address address;
    const char *allow; /* NULL for everybody. */
};

static const struct config_key keys[] = {
    OUTPUT_ADDRESS_KEY(struct tcp_settings),
    {
        .name = "allow",
        CONFIG_FIELD(struct tcp_settings, allow, const char *, allow_parse),
        .fallback = "any",
        .help = "The addresses and ranges that may connect, such as 10.0.0.7, 192.168.1.0/24.",
    },
};

static const struct tcp_settings *own_settings(const struct output_settings *settings)
{
    return settings->own;
}

static void claim_port(const struct output_settings *settings, struct output_claim *claim)
{
    snprintf(claim->resource, sizeof claim->resource, "port %s",
             own_settings(settings)->address.text);
    claim->key = "address";
    claim->conflict = "listens there already; give each its own port";
}

struct client {
    LIST_ENTRY(client) link;
    struct tcp_output *tcp;
    int fd;
    struct event *readable, *writable;
    bool awaits_room;
    bool has_shut_down; /* It has closed its sending half, or all. */
    struct backlog backlog;
    uint64_t missed; /* The messages that did not fit since its backlog was last empty. */
    struct shown_address peer;
};

struct tcp_output {
    struct output base;
    struct evconnlistener *listeners[MAX_LISTENERS];
    size_t listener_count;
    LIST_HEAD(, client) clients;
    size_t client_count;
    bool has_ended;
    bool has_refused; /* In this second. */
    bool has_warned;  /* Since a client was last accepted. */
};

static void disconnect(struct client *client, enum log_level level, const char *reason)
{
    log_line(level, "output %s: %s is disconnected: %s", client->tcp->base.settings->name,
             client->peer.text, reason);
    LIST_REMOVE(client, link);
    client->tcp->client_count--;
    if (client->readable)
        event_free(client->readable);
    if (client->writable)
        event_free(client->writable);
    backlog_free(&client->backlog);
    close(client->fd);
    free(client);
}

/* One write, so that the work for a turn of the loop is bounded. False if the client is gone. */
static bool send_backlog(struct client *client)
{
    struct iovec parts[PARTS_PER_WRITE];
    struct msghdr header = {.msg_iov = parts,
                            .msg_iovlen = backlog_peek(&client->backlog, parts, COUNT_OF(parts))};
    if (header.msg_iovlen == 0)
        return true;

    ssize_t sent = sendmsg(client->fd, &header, MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN && errno != EINTR) {
        disconnect(client, LOG_LEVEL_DEBUG, strerror(errno));
        return false;
    }
    backlog_consume(&client->backlog, (size_t)MAX(sent, 0));
    client->awaits_room = client->backlog.count > 0;
    if (!client->awaits_room)
        client->missed = 0;
    if (client->awaits_room && event_add(client->writable, NULL) != 0) {
        disconnect(client, LOG_LEVEL_WARNING, strerror(ENOMEM)); /* Nothing would wake it. */
        return false;
    }
    return true;
}

static void on_writable(evutil_socket_t fd, short events, void *argument)
{
    (void)fd;
    (void)events;
    struct client *client = argument;
    struct tcp_output *tcp = client->tcp;
    send_backlog(client);
    if (tcp->has_ended)
        output_notify(&tcp->base);
}

/* What a client sends is discarded. Unread bytes would turn the final close into a reset. */
static void on_readable(evutil_socket_t fd, short events, void *argument)
{
    (void)events;
    struct client *client = argument;
    char ignored[4096];
    ssize_t count = recv(fd, ignored, sizeof ignored, 0);
    struct tcp_output *tcp = client->tcp;
    if (count == 0) { /* It may still be reading. */
        client->has_shut_down = true;
        event_del(client->readable);
    } else if (count < 0 && errno != EAGAIN && errno != EINTR) {
        disconnect(client, LOG_LEVEL_DEBUG, strerror(errno));
        if (tcp->has_ended)
            output_notify(&tcp->base);
    }
}

/* An output with only events may write nothing for months. Without keepalive probes, a client that
 * has vanished would count towards MAX_CLIENTS all that time. */
static void probe_when_idle(int fd)
{
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){PROBE_AFTER_S}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &(int){PROBE_EVERY_S}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPCNT, &(int){PROBE_COUNT}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
}

/* The socket of a client that has shut down stays readable, so the loop cannot watch it. Its
 * errors are polled here instead. */
static void drop_dead_clients(struct tcp_output *tcp)
{
    for (struct client *client = LIST_FIRST(&tcp->clients), *next; client; client = next) {
        next = LIST_NEXT(client, link);
        int failure = 0;
        if (client->has_shut_down)
            getsockopt(client->fd, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){sizeof failure});
        if (failure)
            disconnect(client, LOG_LEVEL_DEBUG, strerror(failure));
    }
}

static void offer(struct client *client, struct packet *packet)
{
    /* A burst may pass the limit before its flush, while the socket still has room. */
    if (!client->awaits_room && !backlog_fits(&client->backlog, packet) && !send_backlog(client))
        return;
    client->missed += !backlog_fits(&client->backlog, packet);
    if (!backlog_offer(&client->backlog, packet))
        disconnect(client, LOG_LEVEL_WARNING,
                   packet->type == MESSAGE_EVENT ? "it is too far behind to be given an event"
                                                 : "it is too far behind to be given a new hello");
}

static void flush(struct output *output)
{
    struct tcp_output *tcp = (struct tcp_output *)output;
    for (struct client *client = LIST_FIRST(&tcp->clients), *next; client; client = next) {
        next = LIST_NEXT(client, link);
        if (!client->awaits_room)
            send_backlog(client);
    }
}

static void warn_once(struct tcp_output *tcp, const char *reason)
{
    if (!tcp->has_warned)
        log_warning("output %s: cannot take another client: %s", tcp->base.settings->name, reason);
    tcp->has_warned = true;
}

static void on_accept(struct evconnlistener *listener, evutil_socket_t fd, struct sockaddr *peer,
                      int peer_bytes, void *argument)
{
    struct tcp_output *tcp = argument;
    if (!allow_admits(own_settings(tcp->base.settings)->allow, peer)) {
        if (!tcp->has_refused)
            log_warning("output %s: %s is not in allow, and is turned away",
                        tcp->base.settings->name, address_show(peer, (socklen_t)peer_bytes).text);
        tcp->has_refused = true;
        close(fd);
        return;
    }
    struct client *client = tcp->client_count < MAX_CLIENTS ? calloc(1, sizeof *client) : NULL;
    if (!client) {
        warn_once(tcp, tcp->client_count < MAX_CLIENTS ? strerror(ENOMEM) : "the limit is 1024");
        close(fd);
        return;
    }
    tcp->has_warned = false;

    struct event_base *base = evconnlistener_get_base(listener);
    *client = (struct client){
        .tcp = tcp,
        .fd = fd,
        .readable = event_new(base, fd, EV_READ | EV_PERSIST, on_readable, client),
        .writable = event_new(base, fd, EV_WRITE, on_writable, client),
        .backlog = output_new_backlog(&tcp->base),
    };
    LIST_INSERT_HEAD(&tcp->clients, client, link);
    tcp->client_count++;

    client->peer = address_show(peer, (socklen_t)peer_bytes);
    log_debug("output %s: %s is connected", tcp->base.settings->name, client->peer.text);

    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    probe_when_idle(fd);
    if (!client->readable || !client->writable || event_add(client->readable, NULL) != 0 ||
        (tcp->base.hello && !backlog_force(&client->backlog, tcp->base.hello)))
        disconnect(client, LOG_LEVEL_WARNING, strerror(ENOMEM));
    else
        send_backlog(client);
}

/* Without descriptors the socket stays readable, and the loop would spin. `tick` tries again. */
static void on_accept_error(struct evconnlistener *listener, void *argument)
{
    warn_once(argument, strerror(errno));
    evconnlistener_disable(listener);
}

static void tick(struct output *output)
{
    struct tcp_output *tcp = (struct tcp_output *)output;
    tcp->has_refused = false;
    drop_dead_clients(tcp);
    for (size_t i = 0; !tcp->has_ended && i < tcp->listener_count; i++)
        evconnlistener_enable(tcp->listeners[i]);
}

/* With large frames every backlog holds two, so its size does not tell who has stalled. */
static bool drop_laggard(struct tcp_output *tcp)
{
    struct client *worst = LIST_FIRST(&tcp->clients);
    for (struct client *client = worst; client; client = LIST_NEXT(client, link)) {
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it does not follow LIST_REMOVE. */
        if (client->missed > worst->missed)
            worst = client;
    }
    if (!worst || worst->missed == 0)
        return false;
    disconnect(worst, LOG_LEVEL_WARNING, "it is losing frames, and memory is short");
    return true;
}

static void queue(struct output *output, struct packet *packet)
{
    struct tcp_output *tcp = (struct tcp_output *)output;
    while (backlogs_lack_memory(&output->context->totals) && drop_laggard(tcp))
        continue;
    for (struct client *client = LIST_FIRST(&tcp->clients), *next; client; client = next) {
        next = LIST_NEXT(client, link);
        offer(client, packet);
    }
}

static void finish(struct output *output)
{
    struct tcp_output *tcp = (struct tcp_output *)output;
    tcp->has_ended = true;
    for (size_t i = 0; i < tcp->listener_count; i++)
        evconnlistener_disable(tcp->listeners[i]);
}

/* Takes over `fd`, which listens already, whatever the result. */
static bool add_listener(struct tcp_output *tcp, int fd, struct error *err)
{
    struct evconnlistener *listener =
        evconnlistener_new(tcp->base.context->base, on_accept, tcp,
                           LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, fd);
    if (!listener) {
        close(fd);
        return error_set_errno(err, ENOMEM, "cannot watch the socket");
    }
    evconnlistener_set_error_cb(listener, on_accept_error);
    tcp->listeners[tcp->listener_count++] = listener;
    return true;
}

static bool adopt_inherited(struct tcp_output *tcp, struct error *err)
{
    const struct output_settings *settings = tcp->base.settings;
    uint16_t port = (uint16_t)strtoul(own_settings(settings)->address.port, NULL, 10);
    for (int fd;
         tcp->listener_count < MAX_LISTENERS &&
         (fd = inherited_claim(&tcp->base.context->inherited, settings->name, port)) >= 0;) {
        if (!add_listener(tcp, fd, err))
            return false;
        struct sockaddr_storage own = {0};
        socklen_t length = sizeof own;
        getsockname(fd, (struct sockaddr *)&own, &length);
        log_info("output %s: systemd listens for it on %s", settings->name,
                 address_show((struct sockaddr *)&own, length).text);
    }
    return true;
}

static bool open_tcp(struct output *output, struct error *err)
{
    struct tcp_output *tcp = (struct tcp_output *)output;
    if (!adopt_inherited(tcp, err))
        return false;
    if (tcp->listener_count > 0)
        return true;

    const struct address *address = &own_settings(output->settings)->address;
    struct listeners listeners;
    bool is_open = listeners_open(&listeners, address, MAX_CLIENTS, err);
    for (size_t i = 0; i < listeners.count; i++)
        is_open = add_listener(tcp, listeners.fds[i], err) && is_open;
    if (!is_open)
        return false;
    log_info("output %s: listening on %s", output->settings->name, address->text);
    return true;
}

static size_t client_count(const struct output *output)
{
    return ((const struct tcp_output *)output)->client_count;
}

static struct client *furthest_behind(const struct output *output)
{
    struct client *worst = LIST_FIRST(&((const struct tcp_output *)output)->clients);
    for (struct client *client = worst; client; client = LIST_NEXT(client, link)) {
        if (client->backlog.bytes > worst->backlog.bytes)
            worst = client;
    }
    return worst;
}

static size_t worst_backlog(const struct output *output)
{
    const struct client *worst = furthest_behind(output);
    return worst ? worst->backlog.bytes : 0;
}

static void drop_worst(struct output *output, const char *reason)
{
    disconnect(furthest_behind(output), LOG_LEVEL_WARNING, reason);
}

static bool is_drained(const struct output *output)
{
    return worst_backlog(output) == 0;
}

static bool close_tcp(struct output *output, struct error *err)
{
    (void)err;
    struct tcp_output *tcp = (struct tcp_output *)output;
    for (struct client *client = LIST_FIRST(&tcp->clients), *next; client; client = next) {
        next = LIST_NEXT(client, link);
        disconnect(client, LOG_LEVEL_DEBUG, "the run is over");
    }
    for (size_t i = 0; i < tcp->listener_count; i++)
        evconnlistener_free(tcp->listeners[i]);
    return true;
}

const struct output_type output_tcp = {
    .name = "tcp",
    .summary = "listens",
    .keys = &(const struct config_table)CONFIG_TABLE(keys, struct tcp_settings),
    .needed_key = "address",
    .example = "address = 127.0.0.1:7400",
    .size = sizeof(struct tcp_output),
    .claim = claim_port,
    .open = open_tcp,
    .client_count = client_count,
    .queue = queue,
    .finish = finish,
    .flush = flush,
    .is_drained = is_drained,
    .worst_backlog = worst_backlog,
    .drop_worst = drop_worst,
    .tick = tick,
    .close = close_tcp,
};
