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

/* A stream of every frame sends them in bursts. It misses the frames that would make a burst too
 * long to encode, and those that come while its reader is far behind. */
#define BURST_NS (20 * NS_PER_MS)
#define MOST_BURST_BYTES (512 * KIB)
#define MOST_BURST_BACKLOG_BYTES (4 * MIB)

enum { MOST_STREAMS = 16 }; /* Of thinned streams, and as many again of every frame. */

struct stream {
    LIST_ENTRY(stream) link;
    struct results_streams *all;
    struct exchange *exchange;
    struct output_settings settings; /* Owns `rois` and `fields`. */
    struct view view;
    int64_t period_us, next_us; /* The period is 0 for every frame. */
    bool wants_held;
    struct buffer burst; /* Records that the view has been applied to. */
    const struct wire_layout *burst_layout;
};

struct results_streams {
    const struct http_host *host;
    LIST_HEAD(, stream) list;
    struct buffer held; /* A copy of a frame's record, or empty. */
    const struct wire_layout *layout;
    struct event *timer, *burst_timer;
    struct buffer text;
    struct evbuffer *chunk;
};

static void remove_stream(void *argument)
{
    struct stream *stream = argument;
    LIST_REMOVE(stream, link);
    view_free(&stream->view);
    buffer_free(&stream->burst);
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

static void push_text(struct stream *stream)
{
    struct results_streams *all = stream->all;
    if (!all->text.has_failed && evbuffer_add(all->chunk, all->text.data, all->text.size) == 0)
        exchange_push(stream->exchange, all->chunk);
    else
        exchange_abort(stream->exchange);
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
        (backlog > (stream->period_us ? MIB : 2 * MOST_BURST_BACKLOG_BYTES) &&
         message.type == MESSAGE_STATUS))
        return;

    buffer_clear(&all->text);
    bool is_shown = message.type == MESSAGE_HELLO ? view_greet(&stream->view, &message.hello, &err)
                                                  : view_apply(&stream->view, &message);
    if (is_shown)
        message_encode(&message, ENCODING_JSON, all->host->run, &all->text);
    if (is_shown && backlog < MOST_BACKLOG_BYTES)
        push_text(stream);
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

static void send_burst(struct stream *stream)
{
    struct results_streams *all = stream->all;
    const struct wire_layout *layout = stream->burst_layout;
    if (stream->burst.size == 0)
        return;
    if (exchange_backlog(stream->exchange) > 0 && is_memory_short(all))
        exchange_abort(stream->exchange);
    buffer_clear(&all->text);
    for (size_t at = 0; at < stream->burst.size; at += layout->record_bytes) {
        struct message message = {MESSAGE_FRAME,
                                  .frame = {layout, (const void *)(stream->burst.data + at)}};
        message_encode(&message, ENCODING_JSON, all->host->run, &all->text);
    }
    buffer_clear(&stream->burst);
    if (!stream->exchange->is_aborted)
        push_text(stream);
}

static void on_burst_timer(evutil_socket_t fd, short events, void *argument)
{
    (void)fd;
    (void)events;
    struct results_streams *all = argument;
    struct stream *stream;
    LIST_FOREACH (stream, &all->list, link)
        send_burst(stream);
}

static void add_to_burst(struct stream *stream, struct frame_record frame)
{
    struct message message = {MESSAGE_FRAME, .frame = frame};
    if (stream->exchange->is_aborted || stream->burst.size >= MOST_BURST_BYTES ||
        exchange_backlog(stream->exchange) > MOST_BURST_BACKLOG_BYTES ||
        !view_apply(&stream->view, &message))
        return;
    stream->burst_layout = message.frame.layout;
    buffer_append(&stream->burst, message.frame.header, message.frame.layout->record_bytes);
    if (stream->burst.has_failed)
        exchange_abort(stream->exchange);
    struct timeval wait = clock_timeval(BURST_NS);
    if (!evtimer_pending(stream->all->burst_timer, NULL))
        evtimer_add(stream->all->burst_timer, &wait);
}

/* Periods count from the clock's start, so that streams of one rate share their frames. */
static void hold_if_wanted(struct results_streams *all, struct frame_record frame)
{
    bool is_wanted = false;
    struct stream *stream;
    LIST_FOREACH (stream, &all->list, link) {
        if (stream->period_us == 0)
            add_to_burst(stream, frame);
        if (stream->period_us == 0 || frame.header->mono_us < stream->next_us)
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
    return !LIST_EMPTY(&all->list);
}

void results_streams_queue(struct results_streams *all, const struct message *message)
{
    if (LIST_EMPTY(&all->list) || message->type == MESSAGE_GAP)
        return;
    if (message->type == MESSAGE_FRAME) {
        hold_if_wanted(all, message->frame);
        return;
    }

    send_held(all);
    for (struct stream *stream = LIST_FIRST(&all->list), *next; stream; stream = next) {
        next = LIST_NEXT(stream, link);
        send_burst(stream);
        send_to(stream, *message);
        if (message->type == MESSAGE_END) {
            exchange_end_stream(stream->exchange);
            remove_stream(stream);
        }
    }
}

bool results_streams_hold_frame(const struct results_streams *all)
{
    return all->held.size > 0 || evtimer_pending(all->burst_timer, NULL);
}

static size_t count_streams(const struct results_streams *all, bool of_every_frame)
{
    size_t count = 0;
    const struct stream *stream;
    LIST_FOREACH (stream, &all->list, link)
        count += (stream->period_us == 0) == of_every_frame;
    return count;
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
    const char *rate = query_text(call->query, "hz");
    bool wants_all = rate && strcmp(rate, "all") == 0;
    if (!wants_all && !query_real(call->query, "hz", 0.01, 60, &hz))
        return;
    size_t count = count_streams(all, wants_all);
    struct stream *stream = count < MOST_STREAMS ? malloc(sizeof *stream) : NULL;
    if (!stream) {
        exchange_refuse(call->exchange, HTTP_SERVUNAVAIL,
                        "there are %zu streams already; close one", count);
        return;
    }
    *stream = (struct stream){.all = all,
                              .exchange = call->exchange,
                              .settings = {.messages = UINT32_MAX, .every = 1},
                              .view = {&stream->settings},
                              .period_us = wants_all ? 0 : (int64_t)(1e6 / hz)};
    LIST_INSERT_HEAD(&all->list, stream, link);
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
                                    .burst_timer = evtimer_new(host->base, on_burst_timer, all),
                                    .chunk = evbuffer_new()};
    if (all->timer && all->burst_timer && all->chunk)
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
    if (all->burst_timer)
        event_free(all->burst_timer);
    if (all->chunk)
        evbuffer_free(all->chunk);
    buffer_free(&all->held);
    buffer_free(&all->text);
    free(all);
}
