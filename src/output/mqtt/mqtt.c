/* The MQTT output. Its backlog stays on the loop, and the session's thread gets a part at a time.
 * What the broker has not taken when a connection breaks is published again on the next. */
#include <errno.h>
#include <string.h>

#include "base/log.h"
#include "output/mqtt/retained_state.h"
#include "output/mqtt/size_limit.h"

struct mqtt_output {
    struct output base;
    struct mqtt_session *session;
    struct event *done;
    uint32_t qos;
    struct backlog backlog;
    struct retained_state retained;
    struct size_limit limit;
    uint64_t blamed_connection; /* The last one that ended on a message of untried size. */
    struct packet *sent_hello;  /* The one that describes the backlog's first frames. */
    uint64_t connection;        /* The last one on which all states were queued. */
    size_t state_count;         /* The job starts with this many states. The rest is backlog. */
    bool is_hello_pending;      /* The current hello did not fit in the backlog. */
    bool has_lost_events;       /* Since the backlog was last empty. */
    bool is_finished;
};

static void fail_for_memory(struct mqtt_output *mqtt)
{
    struct error err;
    error_set_errno(&err, ENOMEM, "cannot queue a message");
    output_fail(&mqtt->base, &err);
}

static void force(struct mqtt_output *mqtt, struct packet *packet)
{
    if (!backlog_force(&mqtt->backlog, packet))
        fail_for_memory(mqtt);
}

static void queue_pending_hello(struct mqtt_output *mqtt)
{
    if (!mqtt->is_hello_pending || !backlog_fits(&mqtt->backlog, mqtt->base.hello))
        return;
    mqtt->is_hello_pending = false;
    force(mqtt, mqtt->base.hello);
}

static void queue(struct output *output, struct packet *packet)
{
    struct mqtt_output *mqtt = (struct mqtt_output *)output;
    bool is_up = mqtt->session->connection > 0;
    mqtt->backlog.cause = is_up ? CAUSE_SLOW_CLIENT : CAUSE_OUTPUT_ERROR;
    mqtt->is_hello_pending = mqtt->is_hello_pending || packet->type == MESSAGE_HELLO;
    queue_pending_hello(mqtt);
    if (mqtt->is_hello_pending && packet->type == MESSAGE_END) { /* Nothing follows the end. */
        mqtt->is_hello_pending = false;
        force(mqtt, output->hello);
    }
    if (packet->type == MESSAGE_HELLO || (packet->type == MESSAGE_STATUS && !is_up))
        return;

    if (backlog_fits(&mqtt->backlog, packet) &&
        !(mqtt->is_hello_pending && packet->type == MESSAGE_FRAME)) {
        force(mqtt, packet);
        return;
    }
    backlog_drop(&mqtt->backlog, packet);
    if (packet->type == MESSAGE_EVENT && !mqtt->has_lost_events)
        log_warning("output %s: the backlog is full, so events are lost; the broker will still get "
                    "the rules' states",
                    output->settings->name);
    mqtt->has_lost_events = mqtt->has_lost_events || packet->type == MESSAGE_EVENT;
}

static void observe(struct output *output, const struct message *message)
{
    struct mqtt_output *mqtt = (struct mqtt_output *)output;
    struct error err;
    if (!retained_state_observe(&mqtt->retained, message, &err))
        output_fail(output, &err);
}

/* A state is sent only once, so it needs a QoS of at least 1. */
static void add_states(struct mqtt_output *mqtt, struct mqtt_job *job)
{
    struct mqtt_message message = {.qos = MAX(mqtt->qos, 1), .is_retained = true};
    while (job->count < MQTT_JOB_MESSAGES / 2 && retained_state_next(&mqtt->retained, &message))
        job->messages[job->count++] = message;
    mqtt->state_count = job->count;
}

/* The broker may have restarted, without its retained messages or with another limit. */
static void begin_connection(struct mqtt_output *mqtt, uint64_t connection)
{
    struct backlog *backlog = &mqtt->backlog;
    if (connection != mqtt->blamed_connection + 1)
        mqtt->limit = (struct size_limit){0};
    mqtt->connection = connection;
    retained_state_mark_all_unsent(&mqtt->retained);
    bool starts_with_hello = backlog->count > 0 && backlog_at(backlog, 0)->type == MESSAGE_HELLO;
    if (mqtt->sent_hello && !starts_with_hello && !backlog_force_first(backlog, mqtt->sent_hello))
        fail_for_memory(mqtt);
}

/* The backlog's packet in the form that the broker is given, or NULL if it is too large. */
static const struct packet *packet_to_send(const struct mqtt_output *mqtt, size_t index)
{
    return size_limit_choose(&mqtt->limit, backlog_at(&mqtt->backlog, index));
}

static size_t payload_bytes(const struct mqtt_output *mqtt, const struct packet *packet)
{
    return packet->size - (mqtt->base.encoder.encoding == ENCODING_JSON ? strlen("\n") : 0);
}

/* Call it before the backlog's first packet is removed. */
static void keep_if_hello(struct mqtt_output *mqtt)
{
    struct packet *packet = backlog_at(&mqtt->backlog, 0);
    if (packet->type == MESSAGE_HELLO)
        packet_replace(&mqtt->sent_hello, packet);
}

/* The job ends before a packet that is too large, which is dropped once it is the first. */
static void add_packets(struct mqtt_output *mqtt, struct mqtt_job *job)
{
    struct backlog *backlog = &mqtt->backlog;
    for (queue_pending_hello(mqtt); backlog->count > 0 && !packet_to_send(mqtt, 0);
         queue_pending_hello(mqtt)) {
        keep_if_hello(mqtt);
        if (!backlog_lose_first(backlog))
            fail_for_memory(mqtt);
    }

    for (size_t i = 0; i < backlog->count && job->count < MQTT_JOB_MESSAGES; i++) {
        const struct packet *packet = packet_to_send(mqtt, i);
        if (!packet)
            break;
        struct mqtt_message *message = &job->messages[job->count++];
        *message = (struct mqtt_message){.payload = packet->bytes,
                                         .size = payload_bytes(mqtt, packet),
                                         .qos = mqtt->qos,
                                         .is_retained = packet->type == MESSAGE_HELLO,
                                         .may_be_too_large = packet->type != MESSAGE_EVENT &&
                                                             packet->type != MESSAGE_GAP};
        snprintf(message->subtopic, sizeof message->subtopic, "%s", message_names[packet->type]);
    }
}

static void flush(struct output *output)
{
    struct mqtt_output *mqtt = (struct mqtt_output *)output;
    struct mqtt_job *job = &mqtt->session->job;
    uint64_t connection = mqtt->session->connection;
    if (mqtt->session->worker.is_busy || connection == 0)
        return;

    if (connection != mqtt->connection)
        begin_connection(mqtt, connection);
    job->connection = connection;
    job->count = job->delivered = 0;
    job->has_ended_on_size = false;
    add_states(mqtt, job);
    add_packets(mqtt, job);

    job->is_last = job->count == 0 && mqtt->is_finished;
    if (job->is_last) {
        retained_state_go_offline(&mqtt->retained);
        add_states(mqtt, job);
    }
    if (job->count > 0)
        async_worker_submit(&mqtt->session->worker);
}

static void blame_first_packet(struct mqtt_output *mqtt)
{
    const struct packet *packet = packet_to_send(mqtt, 0);
    mqtt->blamed_connection = mqtt->connection;
    if (!size_limit_blame(&mqtt->limit, packet))
        return;
    log_warning(
        "output %s: the broker hangs up on a %s of %zu bytes, so %s; raise its limit on the "
        "size of a message, or choose fewer rois or fields",
        mqtt->base.settings->name, message_names[packet->type], payload_bytes(mqtt, packet),
        packet_to_send(mqtt, 0) ? "it is sent without shapes and units"
                                : "those of that size are left out");
}

static void take_outcome(struct mqtt_output *mqtt, const struct mqtt_job *job)
{
    for (size_t i = mqtt->state_count; i < job->delivered; i++) {
        size_limit_accept(&mqtt->limit, packet_to_send(mqtt, 0));
        keep_if_hello(mqtt);
        backlog_consume(&mqtt->backlog, backlog_at(&mqtt->backlog, 0)->size);
    }
    if (job->has_ended_on_size)
        blame_first_packet(mqtt);
    if (job->delivered == job->count && mqtt->state_count > 0)
        retained_state_forget_removed(&mqtt->retained);
    mqtt->has_lost_events = mqtt->has_lost_events && mqtt->backlog.count > 0;
}

static void on_done(evutil_socket_t fd, short events, void *argument)
{
    (void)fd;
    (void)events;
    struct mqtt_output *mqtt = argument;
    if (async_worker_collect(&mqtt->session->worker))
        take_outcome(mqtt, &mqtt->session->job);
    flush(&mqtt->base);
    if (mqtt->is_finished)
        output_notify(&mqtt->base);
}

static void finish(struct output *output)
{
    struct mqtt_output *mqtt = (struct mqtt_output *)output;
    mqtt->is_finished = true;
    mqtt_session_finish(mqtt->session);
}

static void tick(struct output *output)
{
    mqtt_session_tick(((struct mqtt_output *)output)->session);
}

static bool is_connected(const struct output *output)
{
    return ((const struct mqtt_output *)output)->session->connection > 0;
}

/* The session ends after its last job, or after a last attempt to reach the broker. */
static bool is_drained(const struct output *output)
{
    const struct mqtt_output *mqtt = (const struct mqtt_output *)output;
    const struct async_worker *worker = &mqtt->session->worker;
    return !mqtt->is_finished || (!async_worker_is_running(worker) && !worker->is_done);
}

static size_t worst_backlog(const struct output *output)
{
    return ((const struct mqtt_output *)output)->backlog.bytes;
}

static bool open_mqtt(struct output *output, struct error *err)
{
    struct mqtt_output *mqtt = (struct mqtt_output *)output;
    mqtt->backlog = output_new_backlog(output);
    mqtt->retained = retained_state_make();
    mqtt->qos = ((const struct mqtt_settings *)output->settings->own)->qos;
    mqtt->session = mqtt_session_create(output->settings, output->context->daemon_name, err);
    return mqtt->session &&
           (mqtt->done = output_watch_worker(output, &mqtt->session->worker, on_done, err));
}

static bool close_mqtt(struct output *output, struct error *err)
{
    (void)err;
    struct mqtt_output *mqtt = (struct mqtt_output *)output;
    if (mqtt->done)
        event_free(mqtt->done);
    if (mqtt->backlog.count > 0)
        log_warning("output %s: %zu messages did not reach the broker, among them %zu events",
                    output->settings->name, mqtt->backlog.count,
                    mqtt->backlog.used[ROOM_EVENTS].count);
    if (!mqtt_session_destroy(mqtt->session)) {
        *output->context->is_stuck = true;
        return true;
    }
    packet_release(mqtt->sent_hello);
    backlog_free(&mqtt->backlog);
    retained_state_free(&mqtt->retained);
    return true;
}

const struct output_type output_mqtt = {
    .name = "mqtt",
    .summary = "publishes",
    .keys = &mqtt_keys,
    .needed_key = "address",
    .example = "address = broker.example.org:1883",
    .wants_shorter_hello = true,
    .messages_off_by_default = 1U << MESSAGE_FRAME,
    .size = sizeof(struct mqtt_output),
    .configure = mqtt_configure,
    .claim = mqtt_claim,
    .inspect = mqtt_inspect,
    .open = open_mqtt,
    .observe = observe,
    .queue = queue,
    .finish = finish,
    .flush = flush,
    .is_connected = is_connected,
    .is_drained = is_drained,
    .worst_backlog = worst_backlog,
    .tick = tick,
    .close = close_mqtt,
};
