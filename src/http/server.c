#include "http/server.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/listener_mark.h"
#include "base/log.h"
#include "base/memory.h"
#include "http/connections.h"
#include "http/guard.h"
#include "http/pictures.h"
#include "http/results.h"
#include "http/routes.h"
#include "http/websocket.h"

enum { LISTEN_BACKLOG = 128 };

struct http {
    struct http_host host;
    struct guard guard;
    int token_fd;
    struct connections *connections;
    struct results_streams *results;
    struct pictures *pictures;
    struct hello hello; /* Its layout is NULL before the first. */
    bool has_ended;
};

static void get_health(const struct call *call)
{
    struct status status = call->host->status(call->host->argument);
    struct buffer text = {0};
    buffer_printf(&text, "%s\n", status.source);
    exchange_send_text(call->exchange,
                       strcmp(status.source, "streaming") == 0 ? HTTP_OK : HTTP_SERVUNAVAIL,
                       "text/plain", &text);
}

static void send_message(const struct call *call, const struct message *message)
{
    struct buffer text = {0};
    message_encode(message, ENCODING_JSON, call->host->run, &text);
    exchange_send_text(call->exchange, HTTP_OK, JSON_TYPE, &text);
}

static void get_status(const struct call *call)
{
    send_message(call, &(struct message){MESSAGE_STATUS,
                                         .status = call->host->status(call->host->argument)});
}

static void get_hello(const struct call *call)
{
    if (call->hello)
        send_message(call, &(struct message){MESSAGE_HELLO, .hello = *call->hello});
    else
        exchange_refuse(call->exchange, HTTP_SERVUNAVAIL, "the source is still being opened");
}

enum route_flags {
    ROUTE_PUBLIC = 1, /* It needs no token, wherever the daemon listens. */
    ROUTE_NAMED = 2,  /* A name follows its path. */
    ROUTE_STREAM = 4, /* It has no end, and so no HEAD. */
};

#define SECTION_ROUTE(kind)                                                                        \
    ROUTE_NAMED, get_section, put_section, NULL, delete_section, "disabled", &(kind)
#define EDIT_ROUTE(kind) ROUTE_NAMED, .delete = delete_edits, .section_kind = &(kind)

static const struct route {
    const char *path;
    unsigned flags;
    route_handler *get, *put, *post, *delete;
    const char *parameters;
    const struct config_kind *section_kind;
} routes[] = {
    {"/healthz", ROUTE_PUBLIC, get_health},
    {"/metrics", 0, get_metrics},
    {"/api/v1/status", 0, get_status},
    {"/api/v1/hello", 0, get_hello},
    {"/api/v1/config", 0, get_config},
    {"/api/v1/reload", 0, .post = post_reload},
    {"/api/v1/edits", 0, .delete = delete_edits},
    {"/api/v1/edits/rois/", EDIT_ROUTE(roi_config_kind)},
    {"/api/v1/edits/calcs/", EDIT_ROUTE(calc_config_kind)},
    {"/api/v1/edits/rules/", EDIT_ROUTE(rule_config_kind)},
    {"/api/v1/edits/controls/", ROUTE_NAMED, .delete = delete_edits},
    {"/api/v1/rois", 0, get_sections, .section_kind = &roi_config_kind},
    {"/api/v1/rois/", SECTION_ROUTE(roi_config_kind)},
    {"/api/v1/calcs", 0, get_sections, .section_kind = &calc_config_kind},
    {"/api/v1/calcs/", SECTION_ROUTE(calc_config_kind)},
    {"/api/v1/rules", 0, get_sections, .section_kind = &rule_config_kind},
    {"/api/v1/rules/", SECTION_ROUTE(rule_config_kind)},
    {"/api/v1/reference", 0, .post = post_reference, .delete = delete_reference,
     .parameters = "frames"},
    {"/api/v1/controls", 0, get_controls},
    {"/api/v1/controls/", ROUTE_NAMED, get_controls, put_control},
    {"/api/v1/recordings", 0, get_recordings},
    {"/api/v1/recordings/", ROUTE_NAMED, get_recording, NULL, post_recording, delete_recording,
     "seconds"},
    {"/api/v1/results", ROUTE_STREAM, get_results, .parameters = "hz rois fields"},
    {"/api/v1/snapshot", 0, get_snapshot, .parameters = "frames"},
    {"/api/v1/preview", ROUTE_STREAM, get_preview, .parameters = "hz low high"},
    {"/api/v1/pixel", 0, get_pixel, .parameters = "x y"},
};

static const struct route *find_route(const char *path)
{
    static const struct route page = {"/", ROUTE_PUBLIC | ROUTE_NAMED, get_page};
    for (const struct route *route = routes; route < routes + COUNT_OF(routes); route++) {
        size_t length = strlen(route->path);
        if (strncmp(path, route->path, length) == 0 &&
            (path[length] != '\0') == !!(route->flags & ROUTE_NAMED))
            return route;
    }
    return path[0] == '/' && page_has(path + 1) ? &page : NULL;
}

/* Answers the request itself if there is none. */
static route_handler *find_handler(const struct route *route, struct exchange *exchange)
{
    enum evhttp_cmd_type method = evhttp_request_get_command(exchange->request);
    bool is_get =
        method == EVHTTP_REQ_GET || (method == EVHTTP_REQ_HEAD && !(route->flags & ROUTE_STREAM));
    route_handler *handler = is_get                        ? route->get
                             : method == EVHTTP_REQ_PUT    ? route->put
                             : method == EVHTTP_REQ_POST   ? route->post
                             : method == EVHTTP_REQ_DELETE ? route->delete
                                                           : NULL;
    if (handler)
        return handler;
    char allowed[32];
    snprintf(allowed, sizeof allowed, "%s%s%s%s", route->get ? ", GET" : "",
             route->put ? ", PUT" : "", route->post ? ", POST" : "",
             route->delete ? ", DELETE" : "");
    exchange_set_header(exchange, "Allow", allowed + 2);
    exchange_refuse(exchange, HTTP_BADMETHOD, "this route takes %s", allowed + 2);
    return NULL;
}

static void dispatch(struct http *http, struct exchange *exchange, const char *path)
{
    const struct route *route = find_route(path);
    bool is_public = route && route->flags & ROUTE_PUBLIC;
    bool is_change =
        !(evhttp_request_get_command(exchange->request) & (EVHTTP_REQ_GET | EVHTTP_REQ_HEAD));
    if (route && route->flags & ROUTE_STREAM)
        websocket_take_token(exchange->request);
    if (!guard_check_origin(&http->guard, exchange, is_public) ||
        (!is_public && !guard_check_token(&http->guard, exchange, is_change)))
        return;
    if (!route || http->has_ended) {
        exchange_refuse(exchange, route ? HTTP_SERVUNAVAIL : HTTP_NOTFOUND,
                        route ? "the daemon is stopping" : "there is no such route");
        return;
    }

    route_handler *handler = find_handler(route, exchange);
    if (!handler)
        return;
    struct query query;
    if (query_read(&query, exchange, route->parameters))
        handler(&(struct call){exchange, &query, path + strlen(route->path), &http->host,
                               http->hello.layout ? &http->hello : NULL, http->results,
                               http->pictures, connections_count(http->connections),
                               route->section_kind});
    query_free(&query);
}

static void on_request(void *argument, struct exchange *exchange)
{
    const char *encoded = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(exchange->request));
    size_t length = 0;
    char *path = encoded ? evhttp_uridecode(encoded, 0, &length) : NULL;
    if (path && strlen(path) == length)
        dispatch(argument, exchange, path);
    else if (encoded && !path)
        exchange_refuse(exchange, HTTP_INTERNAL, "there is no memory left");
    else
        exchange_refuse(exchange, HTTP_BADREQUEST, "the path cannot be read");
    free(path);
}

bool http_check(const struct http_settings *settings, struct error *err)
{
    struct token token;
    SSL_CTX *tls;
    bool is_valid = http_settings_load_tls(settings, &tls, err);
    SSL_CTX_free(tls);
    return is_valid && (!settings->is_enabled || token_load(&token, settings, NULL, err));
}

static bool open_server(struct http *http, const char *state_dir, struct error *err)
{
    struct guard *guard = &http->guard;
    const struct http_settings *settings = guard->settings;
    gethostname(guard->machine, sizeof guard->machine - 1);
    if (!token_load(&guard->token, settings, state_dir, err) ||
        !(http->results = results_streams_create(&http->host, err)) ||
        !(http->pictures = pictures_create(&http->host, err)))
        return false;

    struct listeners listeners;
    if (!listeners_open(&listeners, &settings->address, LISTEN_BACKLOG, err))
        return config_blame(err, settings->section, "address");
    guard->is_loopback = listeners.are_loopback;
    /* For roicastctl, which looks for the marks before it sends a token that it was not given. */
    http->token_fd = open(guard->token.path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    for (size_t i = 0; http->token_fd >= 0 && i < listeners.count; i++)
        listener_mark_set(http->token_fd, listeners.fds[i]);
    if (!(http->connections = connections_create(http->host.base, &listeners, http->host.tls,
                                                 on_request, http, err)))
        return false;
    if (!guard->is_loopback && !settings->cert_file)
        log_warning("http: on %s the token crosses the network unencrypted; set http.cert_file and "
                    "http.key_file, or listen on 127.0.0.1 and use a tunnel",
                    settings->address.text);
    log_info("http: the page is at %s://%s/", settings->cert_file ? "https" : "http",
             settings->address.text);
    return true;
}

struct http *http_create(const struct http_settings *settings, const char *state_dir,
                         const struct http_host *host, struct error *err)
{
    struct http *http = memory_new(1, sizeof *http, "the HTTP server", err);
    if (!http)
        return NULL;
    http->host = *host;
    http->token_fd = -1;
    http->guard.settings = settings;
    if (open_server(http, state_dir, err))
        return http;
    http_destroy(http);
    return NULL;
}

void http_destroy(struct http *http)
{
    if (!http)
        return;
    if (http->token_fd >= 0)
        close(http->token_fd);
    connections_destroy(http->connections);
    pictures_destroy(http->pictures);
    results_streams_destroy(http->results);
    free(http);
}

bool http_holds_frame(const struct http *http)
{
    return http && results_streams_hold_frame(http->results);
}

void http_queue(struct http *http, const struct message *message)
{
    if (!http)
        return;
    results_streams_queue(http->results, message);
    if (message->type == MESSAGE_HELLO)
        http->hello = message->hello;
    if (message->type == MESSAGE_END) {
        http->has_ended = true;
        pictures_end(http->pictures);
    }
}

bool http_reads_frames(const struct http *http)
{
    return http && results_streams_are_open(http->results);
}

void http_tick(struct http *http)
{
    if (http)
        connections_tick(http->connections);
}

bool http_is_drained(const struct http *http)
{
    return !http || connections_are_drained(http->connections);
}
