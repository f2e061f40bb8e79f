#include "http/exchange.h"

#include <event2/bufferevent.h>
#include <event2/event.h>
#include <stdarg.h>
#include <stdio.h>

#include "http/websocket.h"
#include "wire/json.h"

const char *exchange_header(const struct exchange *exchange, const char *name)
{
    return evhttp_find_header(evhttp_request_get_input_headers(exchange->request), name);
}

void exchange_set_header(struct exchange *exchange, const char *name, const char *value)
{
    evhttp_add_header(evhttp_request_get_output_headers(exchange->request), name, value);
}

void exchange_keep(struct exchange *exchange, void (*on_disconnect)(void *owner), void *owner)
{
    exchange->on_disconnect = on_disconnect;
    exchange->owner = owner;
}

struct evbuffer *exchange_body(const struct exchange *exchange)
{
    return evhttp_request_get_output_buffer(exchange->request);
}

static void begin_answer(struct exchange *exchange, const char *type)
{
    exchange->state = EXCHANGE_ANSWERING;
    exchange->has_progressed = true;
    exchange_set_header(exchange, "Content-Type", type);
    exchange_set_header(exchange, "Cache-Control", "no-store");
    exchange_set_header(exchange, "X-Content-Type-Options", "nosniff");
    exchange_set_header(exchange, "Content-Security-Policy",
                        "default-src 'self'; img-src 'self' blob: data:; base-uri 'none'; "
                        "form-action 'none'; frame-ancestors 'none'");
}

static struct evhttp_request *release_request(struct exchange *exchange)
{
    struct evhttp_request *request = exchange->request;
    exchange->request = NULL;
    exchange->on_disconnect = NULL;
    exchange->is_long_running = false;
    return request;
}

void exchange_send(struct exchange *exchange, int status, const char *type)
{
    /* libevent 2.1 would send the body all the same. */
    if (evhttp_request_get_command(exchange->request) == EVHTTP_REQ_HEAD)
        evbuffer_drain(exchange_body(exchange), evbuffer_get_length(exchange_body(exchange)));
    begin_answer(exchange, type);
    evhttp_send_reply(release_request(exchange), status,
                      status == HTTP_UNPROCESSABLE ? "Unprocessable Content" : NULL, NULL);
}

void exchange_send_text(struct exchange *exchange, int status, const char *type,
                        struct buffer *text)
{
    bool is_whole = !text->has_failed &&
                    evbuffer_add(exchange_body(exchange), buffer_text(text), text->size) == 0;
    buffer_free(text);
    exchange_send(exchange, is_whole ? status : HTTP_INTERNAL, type);
}

void exchange_refuse(struct exchange *exchange, int status, const char *format, ...)
{
    struct error reason;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason.text, sizeof reason.text, format, arguments);
    va_end(arguments);

    struct buffer text = {0};
    buffer_printf(&text, "{\"error\":");
    json_append_string(&text, reason.text);
    buffer_printf(&text, "}\n");
    exchange_send_text(exchange, status, JSON_TYPE, &text);
}

void exchange_start_stream(struct exchange *exchange, const char *type)
{
    begin_answer(exchange, type);
    exchange->is_long_running = true;
    exchange->is_websocket = websocket_accept(exchange->request);
    if (!exchange->is_websocket)
        evhttp_send_reply_start(exchange->request, HTTP_OK, NULL);
}

void exchange_push(struct exchange *exchange, struct evbuffer *chunk)
{
    if (!exchange->is_websocket)
        evhttp_send_reply_chunk(exchange->request, chunk);
    else if (!websocket_send(bufferevent_get_output(exchange->socket), chunk))
        exchange_abort(exchange);
    evbuffer_drain(chunk, evbuffer_get_length(chunk));
}

void exchange_end_stream(struct exchange *exchange)
{
    if (exchange->is_websocket)
        websocket_send_close(bufferevent_get_output(exchange->socket));
    evhttp_send_reply_end(release_request(exchange));
}

size_t exchange_backlog(const struct exchange *exchange)
{
    return evbuffer_get_length(bufferevent_get_output(exchange->socket));
}

void exchange_abort(struct exchange *exchange)
{
    exchange->is_aborted = true;
    event_active(exchange->timer, EV_TIMEOUT, 0);
}
