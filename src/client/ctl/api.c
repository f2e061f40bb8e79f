#include "client/ctl/api.h"

#include <ctype.h>
#include <errno.h>
#include <event2/event.h>
#include <glob.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/utf8.h"
#include "client/ctl/report.h"
#include "client/ctl/text.h"
#include "client/lib/lookup.h"

#define SERVICE_TOKEN "/var/lib/roicast/token"
#define SPACE " \t\r\n"

static bool take_text(struct token *token, const char *text, const char *origin, struct error *err)
{
    text = utf8_skip_mark(text);
    text += strspn(text, SPACE);
    size_t length = 0;
    while (isgraph((unsigned char)text[length]))
        length++;
    if (length == 0 || length >= sizeof token->text || text[length + strspn(text + length, SPACE)])
        return error_set_code(err, ERROR_TOKEN, "%s must hold the daemon's token, and nothing else",
                              origin);
    snprintf(token->text, sizeof token->text, "%.*s", (int)length, text);
    snprintf(token->origin, sizeof token->origin, "%s", origin);
    return true;
}

static bool read_file(struct token *token, const char *path, struct error *err)
{
    char text[2 * sizeof token->text];
    FILE *file = fopen(path, "re");
    if (!file)
        return error_set_code(err, ERROR_TOKEN, "cannot read the token in %s: %s; %s", path,
                              strerror(errno),
                              errno == EACCES ? "run this with sudo"
                                              : "give the file token in the daemon's state_dir, or "
                                                "its http.token_file, with --token-file");
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    return take_text(token, text, path, err);
}

/* Reads the token from --token-file or the environment, if one of them is set. */
static bool token_find_given(struct token *token, const struct options *options, struct error *err)
{
    const char *text = getenv("ROICAST_TOKEN"), *path = getenv("ROICAST_TOKEN_FILE");
    if (options->token_file)
        return read_file(token, options->token_file, err);
    if (text && text[0])
        return take_text(token, text, "ROICAST_TOKEN", err);
    return !path || !path[0] || read_file(token, path, err);
}

/* Reads the token of a local daemon. One that is run by hand keeps it beside its configuration. */
static bool token_find_local(struct token *token, struct error *err)
{
    glob_t found = {0};
    glob("*.state/token", 0, NULL, &found);
    bool is_read = found.gl_pathc > 1
                       ? error_set_code(err, ERROR_TOKEN,
                                        "there are several tokens here, such as %s and %s; choose "
                                        "one with --token-file",
                                        found.gl_pathv[0], found.gl_pathv[1])
                       : read_file(token, found.gl_pathc ? found.gl_pathv[0] : SERVICE_TOKEN, err);
    globfree(&found);
    return is_read;
}

#define TICK_NS (200 * NS_PER_MS)
#define MOST_JSON_BYTES (32 * MIB) /* Twice the limit on a configuration. */
#define ADVICE                                                                                     \
    "check that roicastd is running, and that --http is the address in its [http] section"

enum { STATUS_UNAUTHORIZED = 401, STATUS_REFUSED = 422, MOST_HEADER_BYTES = 65536 };

/* One attempt at a request. */
struct attempt {
    struct request *request;
    struct event_base *base;
    struct evhttp_connection *connection;
    struct event *timer;
    int64_t timeout_ns, deadline_ns;
    bool is_over, has_timed_out;
};

/* evhttp tries only a name's first address, and does not say why it failed. Returns an errno or 0.
 */
static int try_connect(const union endpoint *endpoint, int64_t timeout_ns)
{
    int fd = socket(endpoint->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return errno;
    struct timeval timeout = clock_timeval(timeout_ns);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    int failure = connect(fd, &endpoint->any, sizeof *endpoint) == 0 ? 0 : errno;
    close(fd);
    return failure == EINPROGRESS ? ETIMEDOUT : failure;
}

static bool is_loopback(const union endpoint *endpoint)
{
    return endpoint->any.sa_family == AF_INET6
               ? IN6_IS_ADDR_LOOPBACK(&endpoint->ipv6.sin6_addr)
               : ntohl(endpoint->ipv4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

static bool find_listener(struct api *api, struct error *err)
{
    struct endpoints endpoints = lookup_now(&api->address, 0);
    if (!lookup_check(&endpoints, &api->address, err)) {
        err->code = ERROR_UNREACHABLE;
        return false;
    }
    int failure = 0;
    for (size_t i = 0; i < endpoints.count; i++) {
        const union endpoint *endpoint = &endpoints.items[i];
        if ((failure = try_connect(endpoint, api->options->timeout_ns)) != 0)
            continue;
        getnameinfo(&endpoint->any, sizeof *endpoint, api->numeric_host, sizeof api->numeric_host,
                    NULL, 0, NI_NUMERICHOST);
        api->is_loopback = is_loopback(endpoint);
        return true;
    }
    return error_set_code(err, ERROR_UNREACHABLE, "cannot connect to %s: %s; " ADVICE,
                          api->address.text, strerror(failure));
}

/* Its messages can quote what was received. */
static void ignore_log(int severity, const char *message)
{
    (void)severity;
    (void)message;
}

bool api_open(struct api *api, const struct options *options, struct error *err)
{
    static const char scheme[] = "http://";
    const char *text = options->http;
    *api = (struct api){options};
    signal(SIGPIPE, SIG_IGN);
    event_set_log_callback(ignore_log);
    /* As the daemon logs it, and as a browser shows it. */
    if (strncmp(text, scheme, strlen(scheme)) == 0)
        text += strlen(scheme);
    if (strstr(text, "://"))
        return error_set_usage(err, "--http takes HOST:PORT or http://HOST:PORT; there is no TLS");
    return address_parse(text, strcspn(text, "/"), &api->address, err) &&
           token_find_given(&api->token, options, err) && find_listener(api, err);
}

static void on_answer(struct evhttp_request *answer, void *argument)
{
    struct attempt *attempt = argument;
    struct request *request = attempt->request;
    attempt->is_over = true;
    if (answer &&
        evbuffer_add_buffer(request->answer, evhttp_request_get_input_buffer(answer)) == 0)
        request->status = evhttp_request_get_response_code(answer);
}

static void on_timer(evutil_socket_t fd, short events, void *argument)
{
    (void)fd;
    (void)events;
    struct attempt *attempt = argument;
    const struct request *request = attempt->request;
    if (!attempt->is_over && request->on_tick && request->on_tick(request->argument))
        attempt->deadline_ns = clock_now_ns() + attempt->timeout_ns;
    attempt->has_timed_out = !attempt->is_over && clock_now_ns() > attempt->deadline_ns;
}

static bool fill(struct evhttp_request *out, const struct api *api, const char *body)
{
    char authorization[sizeof api->token.text + 8];
    snprintf(authorization, sizeof authorization, "Bearer %s", api->token.text);
    struct evkeyvalq *headers = evhttp_request_get_output_headers(out);
    return evhttp_add_header(headers, "Host", api->address.text) == 0 &&
           (!api->token.text[0] ||
            evhttp_add_header(headers, "Authorization", authorization) == 0) &&
           (!body ||
            (evhttp_add_header(headers, "Content-Type", "application/json") == 0 &&
             evbuffer_add(evhttp_request_get_output_buffer(out), body, strlen(body)) == 0));
}

static bool start(struct attempt *attempt, const struct api *api)
{
    struct request *request = attempt->request;
    struct timeval tick = clock_timeval(TICK_NS);
    uint16_t port = (uint16_t)strtoul(api->address.port, NULL, 10);
    if (!(attempt->base = event_base_new()) ||
        !(attempt->timer = event_new(attempt->base, -1, EV_PERSIST, on_timer, attempt)) ||
        event_add(attempt->timer, &tick) != 0 ||
        !(attempt->connection =
              evhttp_connection_base_new(attempt->base, NULL, api->numeric_host, port)))
        return false;
    evhttp_connection_set_timeout(attempt->connection, 365 * 86400); /* The timer decides. */
    evhttp_connection_set_max_headers_size(attempt->connection, MOST_HEADER_BYTES);
    evhttp_connection_set_max_body_size(attempt->connection, (ev_ssize_t)request->most_bytes);

    struct evhttp_request *out = evhttp_request_new(on_answer, attempt);
    if (out && fill(out, api, request->body))
        return evhttp_make_request(attempt->connection, out, request->method, request->path) == 0;
    if (out)
        evhttp_request_free(out);
    return false;
}

static bool try_once(const struct api *api, struct request *request, struct error *err)
{
    int64_t timeout_ns = api->options->timeout_ns;
    struct attempt attempt = {request, .timeout_ns = timeout_ns,
                              .deadline_ns = clock_now_ns() + timeout_ns};
    request->status = 0;
    evbuffer_drain(request->answer, evbuffer_get_length(request->answer));
    bool is_running = start(&attempt, api);
    while (is_running && !attempt.is_over && !attempt.has_timed_out)
        is_running = event_base_loop(attempt.base, EVLOOP_ONCE) == 0;

    if (attempt.connection)
        evhttp_connection_free(attempt.connection);
    if (attempt.timer)
        event_free(attempt.timer);
    if (attempt.base)
        event_base_free(attempt.base);
    if (request->status != 0)
        return true;
    if (attempt.has_timed_out)
        return error_set_code(err, ERROR_UNREACHABLE,
                              "%s has not answered in %g s; --timeout gives it longer",
                              api->address.text, (double)timeout_ns / NS_PER_S);
    return error_set_code(err, ERROR_UNREACHABLE, "%s gave no whole answer in HTTP; " ADVICE,
                          api->address.text);
}

static json_t *parse(struct evbuffer *answer)
{
    size_t size = evbuffer_get_length(answer);
    const char *text = size <= MOST_JSON_BYTES ? (const char *)evbuffer_pullup(answer, -1) : NULL;
    return text ? json_loadb(text, size, 0, NULL) : NULL;
}

static bool explain(const struct api *api, const struct request *request, struct error *err)
{
    int status = request->status;
    if (status == STATUS_UNAUTHORIZED && api->token.text[0])
        return error_set_code(err, ERROR_TOKEN,
                              "the token in %s is not that of %s; give the file token in its "
                              "state_dir, or its http.token_file, with --token-file",
                              api->token.origin, api->address.text);
    if (status == STATUS_UNAUTHORIZED)
        return error_set_code(err, ERROR_TOKEN,
                              "%s needs its token; copy the file token from its state_dir and give "
                              "it with --token-file, or set ROICAST_TOKEN",
                              api->address.text);

    json_t *answer = parse(request->answer);
    const char *reason = report_text(answer, "error", NULL);
    if (reason)
        error_set_code(err, status == STATUS_REFUSED ? ERROR_CONFIG : ERROR_FAILURE, "%s%s", reason,
                       status == STATUS_REFUSED ? " (nothing has changed)" : "");
    else
        error_set(err, "%s answered with status %d%s", api->address.text, status,
                  status == HTTP_ENTITYTOOLARGE ? ": the request is too large" : "; " ADVICE);
    json_decref(answer);
    return false;
}

bool api_send(struct api *api, struct request *request, struct error *err)
{
    if (!(request->answer = evbuffer_new()))
        return error_set(err, "there is no memory left");
    bool is_answered = try_once(api, request, err);
    /* A token that the user did not name is read only when it is asked for, and stays on loopback.
     */
    if (is_answered && request->status == STATUS_UNAUTHORIZED && !api->token.text[0] &&
        api->is_loopback)
        is_answered = token_find_local(&api->token, err) && try_once(api, request, err);
    if (is_answered && (request->status == HTTP_OK || explain(api, request, err)))
        return true;
    evbuffer_free(request->answer);
    request->answer = NULL;
    return false;
}

json_t *api_call(struct api *api, struct request *request, struct error *err)
{
    request->most_bytes = MOST_JSON_BYTES;
    if (!api_send(api, request, err))
        return NULL;
    json_t *answer = parse(request->answer);
    evbuffer_free(request->answer);
    request->answer = NULL;
    if (json_is_object(answer))
        return answer;
    json_decref(answer);
    error_set(err, "the answer of %s is not a JSON object; " ADVICE, api->address.text);
    return NULL;
}

json_t *api_get(struct api *api, const char *path, struct error *err)
{
    return api_call(api, &(struct request){EVHTTP_REQ_GET, path}, err);
}

bool api_print(const json_t *value, struct error *err)
{
    char *text = json_dumps(value, JSON_COMPACT | JSON_REAL_PRECISION(12));
    struct buffer out = {.has_failed = !text};
    text_append_json(&out, text ? text : "");
    bool is_printed = text_flush(&out, err);
    buffer_free(&out);
    free(text);
    return is_printed;
}
