#include "http/results.h"

#include <errno.h>
#include <event2/event.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/memory.h"
#include "http/routes.h"
#include "output/view.h"

/* A frame is encoded this long after the outputs got it, so that their clients come first. */
#define HOLD_NS (500 * NS_PER_US)
#define MOST_BACKLOG_BYTES (64 * MIB)

enum { MOST_STREAMS = 16 };

struct stream {
    LIST_ENTRY(stream) link;
    struct results_streams *all;
    struct exchange *exchange;
    struct output_settings settings; /* Owns `rois` and `fields`. */
    struct view view;
    int64_t period_us, next_us;
    bool wants_held;
};

struct results_streams {
    const struct http_host *host;
    LIST_HEAD(, stream) list;
    size_t count;
    struct buffer held; /* A copy of a frame's record, or empty. */
    const struct wire_layout *layout;
    struct event *timer;
    struct buffer text;
    struct evbuffer *chunk;
};

static void remove_stream(void *argument)
{
    struct stream *stream = argument;
    LIST_REMOVE(stream, link);
    stream->all->count--;
    view_free(&stream->view);
    free((char *)stream->settings.rois);
    free((char *)stream->settings.fields);
    free(stream);
}

/* Whether the streams' backlogs, which libevent rounds up to as much again, take more memory than
 * is still free. The outputs need the rest. */
static bool is_memory_short(const struct results_streams *all)
{
    size_t bytes = 0;
    const struct stream *stream;
    LIST_FOREACH (stream, &all->list, link)
        bytes += stream->exchange->is_aborted ? 0 : exchange_backlog(stream->exchange);
    return bytes > 4 * MIB && 2 * bytes > memory_room_find("").free.bytes;
}

static void send_to(struct stream *stream, struct message message)
{
    struct results_streams *all = stream->all;
    struct error err;
    size_t backlog = exchange_backlog(stream->exchange);
    if (message.type == MESSAGE_FRAME && is_memory_short(all)) {
        if (backlog > 0)
            exchange_abort(stream->exchange);
        return;
    }
    if (stream->exchange->is_aborted || (backlog > 0 && message.type == MESSAGE_FRAME) ||
        (backlog > MIB && message.type == MESSAGE_STATUS))
        return;

    buffer_clear(&all->text);
    bool is_shown = message.type == MESSAGE_HELLO ? view_greet(&stream->view, &message.hello, &err)
                                                  : view_apply(&stream->view, &message);
    if (is_shown)
        message_encode(&message, ENCODING_JSON, all->host->run, &all->text);
    if (is_shown && backlog < MOST_BACKLOG_BYTES && !all->text.has_failed &&
        evbuffer_add(all->chunk, all->text.data, all->text.size) == 0)
        exchange_push(stream->exchange, all->chunk);
    else
        exchange_abort(stream->exchange);
}

static void send_held(struct results_streams *all)
{
    struct stream *stream;
    LIST_FOREACH (stream, &all->list, link) {
        if (stream->wants_held && all->held.size > 0)
            send_to(stream, (struct message){MESSAGE_FRAME,
                                             .frame = {all->layout, (const void *)all->held.data}});
        stream->wants_held = false;
    }
    buffer_clear(&all->held);
}

static void on_timer(evutil_socket_t fd, short events, void *argument)
{
    (void)fd;
    (void)events;
    send_held(argument);
}

/* Periods count from the clock's start, so that streams of one rate share their frames. */
static void hold_if_wanted(struct results_streams *all, struct frame_record frame)
{
    bool is_wanted = false;
    struct stream *stream;
    LIST_FOREACH (stream, &all->list, link) {
        if (frame.header->mono_us < stream->next_us)
            continue;
        stream->next_us = (frame.header->mono_us / stream->period_us + 1) * stream->period_us;
        is_wanted = stream->wants_held = true;
    }
    if (!is_wanted)
        return;
    buffer_clear(&all->held);
    buffer_append(&all->held, frame.header, frame.layout->record_bytes);
    all->layout = frame.layout;
    struct timeval hold = clock_timeval(HOLD_NS);
    if (!evtimer_pending(all->timer, NULL))
        evtimer_add(all->timer, &hold);
}

bool results_streams_are_open(const struct results_streams *all)
{
    return all->count > 0;
}

void results_streams_queue(struct results_streams *all, const struct message *message)
{
    if (all->count == 0 || message->type == MESSAGE_GAP)
        return;
    if (message->type == MESSAGE_FRAME) {
        hold_if_wanted(all, message->frame);
        return;
    }

    send_held(all);
    for (struct stream *stream = LIST_FIRST(&all->list), *next; stream; stream = next) {
        next = LIST_NEXT(stream, link);
        send_to(stream, *message);
        if (message->type == MESSAGE_END) {
            exchange_end_stream(stream->exchange);
            remove_stream(stream);
        }
    }
}

bool results_streams_hold_frame(const struct results_streams *all)
{
    return all->held.size > 0;
}

static bool copy_parameter(const struct query *query, const char *name, const char **copy)
{
    const char *text = query_text(query, name);
    return !text || (*copy = strdup(text));
}

void get_results(const struct call *call)
{
    struct results_streams *all = call->results;
    double hz = 10;
    if (!query_real(call->query, "hz", 0.01, 60, &hz))
        return;
    struct stream *stream = all->count < MOST_STREAMS ? malloc(sizeof *stream) : NULL;
    if (!stream) {
        exchange_refuse(call->exchange, HTTP_SERVUNAVAIL,
                        "there are %zu streams already; close one", all->count);
        return;
    }
    *stream = (struct stream){.all = all,
                              .exchange = call->exchange,
                              .settings = {.messages = UINT32_MAX, .every = 1},
                              .view = {&stream->settings},
                              .period_us = (int64_t)(1e6 / hz)};
    LIST_INSERT_HEAD(&all->list, stream, link);
    all->count++;
    pipeline_wake(all->host->pipeline); /* The loop then asks for all fields. */

    exchange_keep(call->exchange, remove_stream, stream);
    exchange_start_stream(call->exchange, "application/x-ndjson");
    if (!copy_parameter(call->query, "rois", &stream->settings.rois) ||
        !copy_parameter(call->query, "fields", &stream->settings.fields))
        exchange_abort(call->exchange);
    if (call->hello)
        send_to(stream, (struct message){MESSAGE_HELLO, .hello = *call->hello});
}

struct results_streams *results_streams_create(const struct http_host *host, struct error *err)
{
    struct results_streams *all = memory_new(1, sizeof *all, "the streams", err);
    if (!all)
        return NULL;
    *all = (struct results_streams){host, .timer = evtimer_new(host->base, on_timer, all),
                                    .chunk = evbuffer_new()};
    if (all->timer && all->chunk)
        return all;
    results_streams_destroy(all);
    error_set_errno(err, ENOMEM, "cannot prepare the streams");
    return NULL;
}

void results_streams_destroy(struct results_streams *all)
{
    if (!all)
        return;
    if (all->timer)
        event_free(all->timer);
    if (all->chunk)
        evbuffer_free(all->chunk);
    buffer_free(&all->held);
    buffer_free(&all->text);
    free(all);
}
