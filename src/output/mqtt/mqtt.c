/* The MQTT output. Its backlog stays on the loop, and the session's thread gets a part at a time.
 * What the broker has not taken when a connection breaks is published again on the next. */
#include <errno.h>
#include <string.h>

#include "base/log.h"
#include "output/mqtt/retained_state.h"

struct mqtt_output {
    struct output base;
    struct mqtt_session *session;
    struct event *done;
    uint32_t qos;
    struct backlog backlog;
    struct retained_state retained;
    struct packet *sent_hello; /* The one that describes the backlog's first frames. */
    uint64_t connection;       /* The last one on which all states were queued. */
    size_t state_count;        /* The job starts with this many states. The rest is backlog. */
    bool is_hello_pending;     /* The current hello did not fit in the backlog. */
    bool has_lost_events;      /* Since the backlog was last empty. */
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
    if (message->type == MESSAGE_EVENT)
        retained_state_apply_event(&mqtt->retained, &message->event);
    else if (message->type == MESSAGE_HELLO &&
             !retained_state_set_rules(&mqtt->retained, message->hello.rules, &err))
        output_fail(output, &err);
}

/* A state is sent only once, so it needs a QoS of at least 1. */
static struct mqtt_message state_message(const struct mqtt_output *mqtt)
{
    return (struct mqtt_message){.qos = MAX(mqtt->qos, 1), .is_retained = true};
}

static void add_online(const struct mqtt_output *mqtt, struct mqtt_job *job, const char *value)
{
    struct mqtt_message *message = &job->messages[job->count++];
    *message = state_message(mqtt);
    snprintf(message->subtopic, sizeof message->subtopic, "online");
    message->payload = value;
    message->size = strlen(value);
}

/* Sends every retained message again, since the broker may have restarted and lost them. */
static void begin_connection(struct mqtt_output *mqtt, struct mqtt_job *job)
{
    struct backlog *backlog = &mqtt->backlog;
    mqtt->connection = job->connection;
    add_online(mqtt, job, "true");
    retained_state_mark_all_unsent(&mqtt->retained);
    bool starts_with_hello = backlog->count > 0 && backlog_at(backlog, 0)->type == MESSAGE_HELLO;
    if (mqtt->sent_hello && !starts_with_hello && !backlog_force_first(backlog, mqtt->sent_hello))
        fail_for_memory(mqtt);
}

static void add_packets(const struct mqtt_output *mqtt, struct mqtt_job *job)
{
    for (size_t i = 0; i < mqtt->backlog.count && job->count < MQTT_JOB_MESSAGES; i++) {
        const struct packet *packet = backlog_at(&mqtt->backlog, i);
        bool has_line_feed = mqtt->base.encoder.encoding == ENCODING_JSON;
        struct mqtt_message *message = &job->messages[job->count++];
        *message = (struct mqtt_message){"", packet->bytes, packet->size - has_line_feed, mqtt->qos,
                                         packet->type == MESSAGE_HELLO};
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

    job->connection = connection;
    job->count = job->delivered = 0;
    if (connection != mqtt->connection)
        begin_connection(mqtt, job);
    for (struct mqtt_message message = state_message(mqtt);
         job->count < MQTT_JOB_MESSAGES / 2 && retained_state_next(&mqtt->retained, &message);)
        job->messages[job->count++] = message;
    mqtt->state_count = job->count;
    queue_pending_hello(mqtt);
    add_packets(mqtt, job);

    job->is_last = job->count == 0 && mqtt->is_finished;
    if (job->is_last) {
        add_online(mqtt, job, "false");
        mqtt->state_count = job->count;
    }
    if (job->count > 0)
        async_worker_submit(&mqtt->session->worker);
}

static void on_done(evutil_socket_t fd, short events, void *argument)
{
    (void)fd;
    (void)events;
    struct mqtt_output *mqtt = argument;
    const struct mqtt_job *job =
        async_worker_collect(&mqtt->session->worker) ? &mqtt->session->job : NULL;
    for (size_t i = mqtt->state_count; job && i < job->delivered; i++) {
        struct packet *packet = backlog_at(&mqtt->backlog, 0);
        if (packet->type == MESSAGE_HELLO)
            packet_replace(&mqtt->sent_hello, packet);
        backlog_consume(&mqtt->backlog, packet->size);
    }
    if (job && job->delivered == job->count && mqtt->state_count > 0)
        retained_state_forget_removed(&mqtt->retained);
    mqtt->has_lost_events = mqtt->has_lost_events && mqtt->backlog.count > 0;
    flush(&mqtt->base);
    if (mqtt->is_finished)
        output_notify(&mqtt->base);
}

static void finish(struct output *output)
{
    ((struct mqtt_output *)output)->is_finished = true;
}

static void tick(struct output *output)
{
    mqtt_session_tick(((struct mqtt_output *)output)->session);
}

static bool is_connected(const struct output *output)
{
    return ((const struct mqtt_output *)output)->session->connection > 0;
}

/* The session disconnects after its last job. An exit does not wait for an unreachable broker. */
static bool is_drained(const struct output *output)
{
    return ((const struct mqtt_output *)output)->session->has_tried && !is_connected(output);
}

static size_t worst_backlog(const struct output *output)
{
    return ((const struct mqtt_output *)output)->backlog.bytes;
}

static bool open_mqtt(struct output *output, struct error *err)
{
    struct mqtt_output *mqtt = (struct mqtt_output *)output;
    mqtt->backlog = output_new_backlog(output);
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
        log_warning("output %s: %zu messages did not reach the broker", output->settings->name,
                    mqtt->backlog.count);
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
    /* MQTT 3.1.1 cannot ask a broker for its limit. This is well below the usual ones. */
    .max_hello_bytes = 32 * KIB,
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
