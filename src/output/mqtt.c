/* The MQTT output. Its backlog stays on the loop, and the session's thread gets a part at a time.
 * What the broker has not taken when a connection breaks is published again on the next. */
#include <errno.h>
#include <string.h>

#include "base/log.h"
#include "output/mqtt_board.h"
#include "output/mqtt_login.h"
#include "output/output.h"

struct mqtt_output {
    struct output base;
    struct mqtt_session *session;
    struct event *news;
    struct backlog backlog;
    struct mqtt_board board;
    struct packet *sent_hello; /* The one that describes the backlog's first frames. */
    uint64_t connection;       /* The last that has been told of the states. */
    size_t notice_count;       /* The job's first posts, which are not from the backlog. */
    bool owes_hello;           /* The current one did not fit. */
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

static void pay_hello(struct mqtt_output *mqtt)
{
    if (!mqtt->owes_hello || !backlog_fits(&mqtt->backlog, mqtt->base.hello))
        return;
    mqtt->owes_hello = false;
    force(mqtt, mqtt->base.hello);
}

static void queue(struct output *output, struct packet *packet)
{
    struct mqtt_output *mqtt = (struct mqtt_output *)output;
    bool is_up = mqtt_session_connection(mqtt->session) > 0;
    mqtt->backlog.cause = is_up ? CAUSE_SLOW_CLIENT : CAUSE_OUTPUT_ERROR;
    mqtt->owes_hello = mqtt->owes_hello || packet->type == MESSAGE_HELLO;
    pay_hello(mqtt);
    if (packet->type == MESSAGE_HELLO || (packet->type == MESSAGE_STATUS && !is_up))
        return;

    if (backlog_fits(&mqtt->backlog, packet) &&
        !(mqtt->owes_hello && packet->type == MESSAGE_FRAME)) {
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
        mqtt_board_take_event(&mqtt->board, &message->event);
    else if (message->type == MESSAGE_HELLO &&
             !mqtt_board_take_rules(&mqtt->board, message->hello.rules, &err))
        output_fail(output, &err);
}

/* A state is not sent again, so it is always acknowledged. */
static struct mqtt_post state_post(const struct mqtt_output *mqtt)
{
    return (struct mqtt_post){.qos = MAX(mqtt->base.settings->qos, 1), .is_retained = true};
}

static void add_online(const struct mqtt_output *mqtt, struct mqtt_job *job, const char *value)
{
    struct mqtt_post *post = &job->posts[job->count++];
    *post = state_post(mqtt);
    snprintf(post->subtopic, sizeof post->subtopic, "online");
    post->payload = value;
    post->size = strlen(value);
}

/* The broker may have been restarted, and have kept nothing. */
static void greet_broker(struct mqtt_output *mqtt, struct mqtt_job *job)
{
    struct backlog *backlog = &mqtt->backlog;
    mqtt->connection = job->connection;
    add_online(mqtt, job, "true");
    mqtt_board_repeat(&mqtt->board);
    bool starts_with_hello = backlog->count > 0 && backlog_at(backlog, 0)->type == MESSAGE_HELLO;
    if (mqtt->sent_hello && !starts_with_hello && !backlog_force_first(backlog, mqtt->sent_hello))
        fail_for_memory(mqtt);
}

static void add_packets(const struct mqtt_output *mqtt, struct mqtt_job *job)
{
    for (size_t i = 0; i < mqtt->backlog.count && job->count < MQTT_JOB_POSTS; i++) {
        const struct packet *packet = backlog_at(&mqtt->backlog, i);
        bool has_line_feed = mqtt->base.encoder.encoding == ENCODING_JSON;
        struct mqtt_post *post = &job->posts[job->count++];
        *post = (struct mqtt_post){"", packet->bytes, packet->size - has_line_feed,
                                   mqtt->base.settings->qos, packet->type == MESSAGE_HELLO};
        snprintf(post->subtopic, sizeof post->subtopic, "%s", message_names[packet->type]);
    }
}

static void flush(struct output *output)
{
    struct mqtt_output *mqtt = (struct mqtt_output *)output;
    struct mqtt_job *job = mqtt_session_idle_job(mqtt->session);
    uint64_t connection = mqtt_session_connection(mqtt->session);
    if (!job || connection == 0)
        return;

    job->connection = connection;
    job->count = 0;
    if (connection != mqtt->connection)
        greet_broker(mqtt, job);
    for (struct mqtt_post post = state_post(mqtt);
         job->count < MQTT_JOB_POSTS / 2 && mqtt_board_next(&mqtt->board, &post);)
        job->posts[job->count++] = post;
    mqtt->notice_count = job->count;
    pay_hello(mqtt);
    add_packets(mqtt, job);

    job->is_last = job->count == 0 && mqtt->is_finished;
    if (job->is_last) {
        add_online(mqtt, job, "false");
        mqtt->notice_count = job->count;
    }
    if (job->count > 0)
        mqtt_session_start(mqtt->session);
}

static void on_news(evutil_socket_t fd, short events, void *argument)
{
    (void)fd;
    (void)events;
    struct mqtt_output *mqtt = argument;
    const struct mqtt_job *job = mqtt_session_collect(mqtt->session);
    for (size_t i = mqtt->notice_count; job && i < job->delivered; i++) {
        struct packet *packet = backlog_at(&mqtt->backlog, 0);
        if (packet->type == MESSAGE_HELLO)
            packet_replace(&mqtt->sent_hello, packet);
        backlog_consume(&mqtt->backlog, packet->size);
    }
    if (job && job->delivered == job->count && mqtt->notice_count > 0)
        mqtt_board_forget_gone(&mqtt->board);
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
    return mqtt_session_connection(((const struct mqtt_output *)output)->session) > 0;
}

/* The session leaves when all is said. An exit does not wait for a broker that is away. */
static bool is_drained(const struct output *output)
{
    return mqtt_session_has_tried(((const struct mqtt_output *)output)->session) &&
           !is_connected(output);
}

static size_t worst_backlog(const struct output *output)
{
    return ((const struct mqtt_output *)output)->backlog.bytes;
}

static bool open_mqtt(struct output *output, struct error *err)
{
    struct mqtt_output *mqtt = (struct mqtt_output *)output;
    mqtt->backlog = output_new_backlog(output);

    char topic[MQTT_TOPIC_BYTES];
    mqtt_choose_topic(output->settings, output->context->daemon_name, topic);
    if (!(mqtt->session = mqtt_session_create(output->settings, topic, err)))
        return false;
    mqtt->news = event_new(output->context->base, mqtt_session_fd(mqtt->session),
                           EV_READ | EV_PERSIST, on_news, mqtt);
    return (mqtt->news && event_add(mqtt->news, NULL) == 0) ||
           error_set_errno(err, ENOMEM, "cannot watch the broker's thread");
}

static bool close_mqtt(struct output *output, struct error *err)
{
    (void)err;
    struct mqtt_output *mqtt = (struct mqtt_output *)output;
    if (mqtt->news)
        event_free(mqtt->news);
    if (mqtt->backlog.count > 0)
        log_warning("output %s: %zu messages did not reach the broker", output->settings->name,
                    mqtt->backlog.count);
    if (!mqtt_session_destroy(mqtt->session)) {
        *output->context->is_stuck = true;
        return true;
    }
    packet_release(mqtt->sent_hello);
    backlog_free(&mqtt->backlog);
    mqtt_board_free(&mqtt->board);
    return true;
}

const struct output_type output_mqtt = {
    .name = "mqtt",
    .needed_key = "address",
    .example = "address = broker.example.org:1883",
    .size = sizeof(struct mqtt_output),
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
