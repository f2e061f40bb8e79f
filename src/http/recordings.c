/* The routes of the outputs that record. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "http/routes.h"
#include "wire/json.h"

enum { HTTP_CONFLICT = 409, LOOK_US = 5000 };

#define FEWEST_SECONDS 0.001
#define MOST_SECONDS 1e9
/* After this long, a start or a stop is answered although the disk has not done its part. */
#define PATIENCE_NS (20 * NS_PER_S)

static void append_text(struct buffer *out, const char *key, const char *text)
{
    buffer_printf(out, ",\"%s\":", key);
    json_append_string(out, text);
}

static void append_recording(struct buffer *out, const struct recording *recording)
{
    static const char *const states[2][2] = {{"stopped", "stopping"}, {"recording", "starting"}};
    buffer_printf(out, "{\"name\":\"%s\",\"state\":\"%s\",\"raw_frames\":%s", recording->name,
                  states[recording->is_on][recording->is_changing],
                  recording->has_frames ? "true" : "false");
    append_text(out, "path", recording->path);
    append_text(out, "error", recording->error);
    append_text(out, "warning", recording->warning);
    buffer_printf(out,
                  ",\"frames\":%" PRIu64 ",\"lost\":%" PRIu64 ",\"bytes\":%" PRIu64
                  ",\"seconds\":%.3f,\"free_bytes\":%" PRIu64 ",\"seconds_left\":",
                  recording->frames, recording->lost, recording->bytes, recording->seconds,
                  recording->free_bytes);
    if (isnan(recording->seconds_left))
        buffer_printf(out, "null}");
    else
        buffer_printf(out, "%.0f}", recording->seconds_left);
}

static void send_recording(struct exchange *exchange, const struct recording *recording)
{
    struct buffer out = {0};
    append_recording(&out, recording);
    buffer_printf(&out, "\n");
    exchange_send_text(exchange, HTTP_OK, JSON_TYPE, &out);
}

void get_recordings(const struct call *call)
{
    struct buffer out = {0};
    struct recording recording;
    buffer_printf(&out, "{\"recordings\":[");
    for (size_t i = 0; hub_recording(call->host->hub, i, &recording); i++) {
        buffer_printf(&out, "%s", i > 0 ? "," : "");
        append_recording(&out, &recording);
    }
    buffer_printf(&out, "]}\n");
    exchange_send_text(call->exchange, HTTP_OK, JSON_TYPE, &out);
}

/* Answers the request itself if there is none of that name. */
static bool find(const struct call *call, size_t *index, struct recording *recording)
{
    for (*index = 0; hub_recording(call->host->hub, *index, recording); ++*index) {
        if (strcmp(recording->name, call->name) == 0)
            return true;
    }
    exchange_refuse(call->exchange, HTTP_NOTFOUND, "there is no output '%.64s' with type = hdf5",
                    call->name);
    return false;
}

void get_recording(const struct call *call)
{
    size_t index;
    struct recording recording;
    if (find(call, &index, &recording))
        send_recording(call->exchange, &recording);
}

/* A request that is answered once the file has been made or closed. */
struct waiting {
    struct exchange *exchange;
    struct hub *hub;
    size_t index;
    bool is_start;
    int64_t deadline_ns;
    struct event *timer;
};

static void forget(void *argument)
{
    struct waiting *waiting = argument;
    if (waiting && waiting->timer)
        event_free(waiting->timer);
    free(waiting);
}

static void look(evutil_socket_t fd, short events, void *argument)
{
    (void)fd;
    (void)events;
    struct waiting *waiting = argument;
    struct recording recording;
    if (!hub_recording(waiting->hub, waiting->index, &recording) ||
        (recording.is_changing && clock_now_ns() < waiting->deadline_ns))
        return;
    if (waiting->is_start && !recording.is_changing && recording.error && !recording.path) {
        hub_record(waiting->hub, waiting->index, false, 0);
        exchange_refuse(waiting->exchange, HTTP_INTERNAL, "%s", recording.error);
    } else {
        send_recording(waiting->exchange, &recording);
    }
    forget(waiting);
}

static void change(const struct call *call, size_t index, bool is_on, double seconds)
{
    struct waiting *waiting = malloc(sizeof *waiting);
    if (waiting)
        *waiting = (struct waiting){call->exchange,
                                    call->host->hub,
                                    index,
                                    is_on,
                                    clock_now_ns() + PATIENCE_NS,
                                    event_new(call->host->base, -1, EV_PERSIST, look, waiting)};
    if (!waiting || !waiting->timer ||
        event_add(waiting->timer, &(struct timeval){.tv_usec = LOOK_US}) != 0) {
        forget(waiting);
        exchange_refuse(call->exchange, HTTP_INTERNAL, "there is no memory left");
        return;
    }
    exchange_keep(call->exchange, forget, waiting);
    hub_record(call->host->hub, index, is_on, llround(seconds * NS_PER_S));
}

/* The body, if there is one, may give `seconds` in place of the query. */
static bool read_body(struct exchange *exchange, double *seconds)
{
    struct evbuffer *body = evhttp_request_get_input_buffer(exchange->request);
    size_t size = evbuffer_get_length(body);
    struct buffer keys = {0};
    struct error err;
    bool is_read =
        size == 0 || body_read_keys((const char *)evbuffer_pullup(body, -1), size, &keys, &err);
    if (is_read && keys.size > 0) {
        char *end;
        *seconds = strtod(strchr(keys.data, '\0') + 1, &end);
        is_read = (strcmp(keys.data, "seconds") == 0 && end + 1 == keys.data + keys.size &&
                   *seconds >= FEWEST_SECONDS && *seconds <= MOST_SECONDS) ||
                  error_set(&err, "the body takes only \"seconds\", a number from %g to %g",
                            FEWEST_SECONDS, MOST_SECONDS);
    }
    if (!is_read)
        exchange_refuse(exchange, HTTP_BADREQUEST, "%s", err.text);
    buffer_free(&keys);
    return is_read;
}

void post_recording(const struct call *call)
{
    size_t index;
    struct recording recording;
    double seconds = 0;
    if (!find(call, &index, &recording) ||
        !query_real(call->query, "seconds", FEWEST_SECONDS, MOST_SECONDS, &seconds) ||
        !read_body(call->exchange, &seconds))
        return;
    if (!recording.is_on)
        change(call, index, true, seconds);
    else if (seconds > 0)
        exchange_refuse(call->exchange, HTTP_CONFLICT, "%s is recording already; stop it first",
                        recording.name);
    else
        send_recording(call->exchange, &recording);
}

void delete_recording(const struct call *call)
{
    size_t index;
    struct recording recording;
    if (find(call, &index, &recording))
        change(call, index, false, 0);
}
