/* Stands in for libmosquitto and its broker, which is absent at times, stalls, hangs up, and may
 * limit the size of a message. All that it takes is held against the facts. */
#include <errno.h>
#include <mosquitto.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/wake.h"
#include "output/mqtt/session.h"
#include "test/simulation/reader.h"

enum { MOST_UNACKNOWLEDGED = 1024, STATE_BYTES = 16 };

struct post {
    char topic[32];
    const char *payload; /* The daemon keeps it until it is acknowledged. */
    size_t size;
    int id;
};

struct mosquitto {
    void *argument;
    void (*on_answer)(struct mosquitto *, void *, int);
    void (*on_taken)(struct mosquitto *, void *, int);
    struct wake socket; /* Readable while the broker has something to answer. */
    bool is_accepted, has_will;
    struct post posts[MQTT_JOB_MESSAGES];
    size_t count, largest;
    int last_id;
    uint32_t layout; /* Of the last hello on this connection. */
};

static struct {
    int64_t away_until_ns, stalled_until_ns, last_trouble_ns;
    bool has_cut_a_trial, was_last_attempt;
    char online[STATE_BYTES], source[STATE_BYTES], rule[STATE_BYTES]; /* Retained. */
    uint64_t unacknowledged[MOST_UNACKNOWLEDGED];                     /* Their digests. */
    size_t unacknowledged_count;
    struct reader reader;
} broker = {.online = "false", .source = "streaming", .rule = "stale"};

static void go_away(void)
{
    broker.away_until_ns = clock_now_ns() + random_ns(3 * NS_PER_S);
    broker.last_trouble_ns = MAX(broker.last_trouble_ns, broker.away_until_ns);
}

void broker_start(void)
{
    broker.reader = (struct reader){1, .is_from_start = !story.broker_limit, .may_fail = true};
    broker.reader.knows_state = true;
    if (one_in(2))
        go_away();
}

static uint64_t digest_of(const struct post *post)
{
    uint64_t digest = 0;
    for (size_t i = 0; i < post->size; i++)
        digest = (digest ^ (uint8_t)post->payload[i]) * 0x100000001b3;
    return digest;
}

/* Only a message whose acknowledgement was lost may come twice. */
static bool is_repeated(const struct post *post)
{
    uint64_t digest = digest_of(post);
    for (size_t i = 0; i < broker.unacknowledged_count; i++) {
        if (broker.unacknowledged[i] == digest)
            return true;
    }
    return false;
}

/* Each connection repeats one. The reader is shown it even if it is too large for the broker. */
static void see_hello(struct mosquitto *client, const struct post *post)
{
    static const char key[] = "\"layout\":";
    const char *layout = memmem(post->payload, post->size, key, strlen(key));
    CHECK(layout);
    client->layout = (uint32_t)strtoul(layout + strlen(key), NULL, 10);
    if (!broker.reader.has_hello || client->layout > broker.reader.layout)
        reader_feed(&broker.reader, post->payload, post->size);
}

static void take(const struct mosquitto *client, const struct post *post)
{
    char *state = strcmp(post->topic, "t/online") == 0     ? broker.online
                  : strcmp(post->topic, "t/source") == 0   ? broker.source
                  : strcmp(post->topic, "t/rule/hot") == 0 ? broker.rule
                                                           : NULL;
    if (state) {
        snprintf(state, STATE_BYTES, "%.*s", (int)post->size, post->payload);
        CHECK(strcmp(broker.online, "true") != 0 || strcmp(broker.source, "streaming") != 0 ||
              strcmp(broker.rule, "stale") != 0);
    } else if (is_repeated(post)) {
        sights->repeated_messages++;
    } else if (strcmp(post->topic, "t/hello") != 0) {
        CHECK(strcmp(post->topic, "t/frame") != 0 || client->layout == broker.reader.layout);
        reader_feed(&broker.reader, post->payload, post->size);
    }
}

static bool is_too_large(const struct post *post)
{
    return story.broker_limit && post->size > story.broker_limit;
}

/* Twice on a message of a new size would look like a limit. */
static bool hangs_up(const struct mosquitto *client)
{
    bool is_trial = client->posts[0].size > client->largest;
    if (!one_in(story.hang_up_chance) || (is_trial && broker.has_cut_a_trial))
        return false;
    broker.has_cut_a_trial = broker.has_cut_a_trial || is_trial;
    sights->hang_ups++;
    go_away();
    return true;
}

/* Takes the first message. False if the connection ends on it. */
static bool answer(struct mosquitto *client)
{
    struct post post = client->posts[0];
    if (strcmp(post.topic, "t/hello") == 0)
        see_hello(client, &post);
    if (is_too_large(&post)) {
        sights->oversized_messages++;
        return false;
    }
    bool is_cut = hangs_up(client);
    if (!is_cut || one_in(2)) {
        take(client, &post);
        CHECK(broker.unacknowledged_count < MOST_UNACKNOWLEDGED);
        if (is_cut)
            broker.unacknowledged[broker.unacknowledged_count++] = digest_of(&post);
    }
    if (is_cut)
        return false;
    if (strcmp(post.topic, "t/event") != 0 && strcmp(post.topic, "t/gap") != 0)
        client->largest = MAX(client->largest, post.size);
    memmove(client->posts, client->posts + 1, --client->count * sizeof post);
    client->on_taken(client, client->argument, post.id);
    return true;
}

/* A broker that was well from before the last frame on is owed all, whatever it did earlier. */
void broker_finish(void)
{
    uint64_t last = facts.produced, changes = 0;
    while (last > 0 && facts.frames[--last].fate != FATE_TAKEN)
        continue;
    bool is_owed_all = story.has_broker && facts.frames[last].fate == FATE_TAKEN &&
                       !facts.has_device_failed && !facts.has_disk_failed && !facts.has_hung &&
                       broker.last_trouble_ns < facts.frames[last].taken_ns &&
                       world_held_up_ns() - facts.frames[last].held_up_ns < NS_PER_S;
    if (is_owed_all) {
        const struct reader *reader = &broker.reader;
        CHECK(reader->has_ended && strcmp(broker.online, "false") == 0);
        CHECK(reader->measured == 0 ||
              strcmp(broker.rule, rule_state_name(reader->is_raised)) == 0);
        for (uint64_t seq = 0, left = reader->measured; left > 0; seq++) {
            left -= facts.frames[seq].fate == FATE_TAKEN;
            changes += facts.frames[seq].fate == FATE_TAKEN &&
                       (pixel_of(seq, 0, 0) > RULE_LIMIT) != changes % 2;
        }
        CHECK(reader->raises == (changes + 1) / 2 && reader->is_raised == changes % 2);
        sights->mqtt_streams++;
        sights->last_attempts += broker.was_last_attempt;
    }
    buffer_free(&broker.reader.unread);
}

/* What follows stands in for the library. Those that only return a text are its own. */
/* NOLINTBEGIN(readability-inconsistent-*,misc-unused-parameters) */
#pragma GCC diagnostic ignored "-Wunused-parameter"

int mosquitto_lib_init(void)
{
    return MOSQ_ERR_SUCCESS;
}

struct mosquitto *mosquitto_new(const char *id, bool is_clean, void *argument)
{
    struct error err;
    struct mosquitto *client = calloc(1, sizeof *client);
    CHECK(client && wake_open(&client->socket, &err));
    client->argument = argument;
    return client;
}

void mosquitto_destroy(struct mosquitto *client)
{
    if (client->has_will)
        snprintf(broker.online, STATE_BYTES, "false");
    wake_close(&client->socket);
    free(client);
}

void mosquitto_connect_callback_set(struct mosquitto *client,
                                    void (*callback)(struct mosquitto *, void *, int))
{
    client->on_answer = callback;
}

void mosquitto_publish_callback_set(struct mosquitto *client,
                                    void (*callback)(struct mosquitto *, void *, int))
{
    client->on_taken = callback;
}

void mosquitto_log_callback_set(struct mosquitto *client,
                                void (*callback)(struct mosquitto *, void *, int, const char *))
{
}

int mosquitto_opts_set(struct mosquitto *client, enum mosq_opt_t option, void *value)
{
    return MOSQ_ERR_SUCCESS;
}

int mosquitto_will_set(struct mosquitto *client, const char *topic, int size, const void *payload,
                       int qos, bool is_retained)
{
    return MOSQ_ERR_SUCCESS;
}

int mosquitto_username_pw_set(struct mosquitto *client, const char *name, const char *password)
{
    return MOSQ_ERR_SUCCESS;
}

int mosquitto_connect(struct mosquitto *client, const char *host, int port, int keepalive_s)
{
    bool is_away = clock_now_ns() < broker.away_until_ns;
    world_sleep(random_ns(10 * NS_PER_MS));
    if (is_away) {
        errno = ECONNREFUSED;
        return MOSQ_ERR_ERRNO;
    }
    broker.was_last_attempt = ((struct mqtt_session *)client->argument)->is_finishing;
    wake_signal(&client->socket);
    return MOSQ_ERR_SUCCESS;
}

int mosquitto_disconnect(struct mosquitto *client)
{
    client->has_will = false;
    return MOSQ_ERR_SUCCESS;
}

int mosquitto_publish(struct mosquitto *client, int *id, const char *topic, int size,
                      const void *payload, int qos, bool is_retained)
{
    CHECK(client->is_accepted && client->count < COUNT_OF(client->posts));
    struct post *post = &client->posts[client->count++];
    *post = (struct post){.payload = payload, .size = (size_t)size, .id = *id = ++client->last_id};
    snprintf(post->topic, sizeof post->topic, "%s", topic);
    wake_signal(&client->socket);
    return MOSQ_ERR_SUCCESS;
}

int mosquitto_loop_read(struct mosquitto *client, int max_packets)
{
    wake_clear(&client->socket);
    if (!client->is_accepted) {
        client->is_accepted = client->has_will = true;
        client->on_answer(client, client->argument, 0);
    }
    if (client->count == 0 || clock_now_ns() < broker.stalled_until_ns)
        return MOSQ_ERR_SUCCESS;
    if (one_in(story.broker_stall_chance)) { /* The session looks again within a second. */
        broker.stalled_until_ns = clock_now_ns() + random_ns(5 * NS_PER_S);
        broker.last_trouble_ns = MAX(broker.last_trouble_ns, broker.stalled_until_ns + NS_PER_S);
        return MOSQ_ERR_SUCCESS;
    }

    world_sleep(random_ns(2 * NS_PER_MS));
    for (uint32_t left = 1 + random_up_to((uint32_t)client->count - 1); left > 0; left--) {
        if (!answer(client))
            return MOSQ_ERR_CONN_LOST;
    }
    if (client->count > 0)
        wake_signal(&client->socket);
    return MOSQ_ERR_SUCCESS;
}

int mosquitto_loop_write(struct mosquitto *client, int max_packets)
{
    return MOSQ_ERR_SUCCESS;
}

int mosquitto_loop_misc(struct mosquitto *client)
{
    return MOSQ_ERR_SUCCESS;
}

bool mosquitto_want_write(struct mosquitto *client)
{
    return false;
}

int mosquitto_socket(struct mosquitto *client)
{
    return client->socket.fd;
}
/* NOLINTEND(readability-inconsistent-*,misc-unused-parameters) */
