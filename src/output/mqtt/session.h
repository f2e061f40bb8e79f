/* A worker thread that keeps a connection to an MQTT broker, and publishes what it is given.
 * Everything that may block is here: look-ups, connecting, TLS and the library itself. Each
 * connection gets a new client, so the library keeps no message that the loop does not know of.
 *
 * Threads:   the event loop fills in `job` while the worker is not busy, submits it, and collects
 *            it with async_worker_collect. The worker also signals when `connection` has changed.
 * Ownership: a job's payloads must stay in place until it is collected. */
#pragma once

#include "output/mqtt/settings.h"

enum { MQTT_JOB_MESSAGES = 64 };

struct mqtt_message {
    char subtopic[sizeof "rule/" + CONFIG_NAME_BYTES];
    const void *payload;
    size_t size;
    uint32_t qos;
    bool is_retained;
    /* If it is larger than all that this connection has carried, it is a size probe: it is
     * published alone, with a QoS of at least 1, so that a hang-up can be put down to it. */
    bool may_be_too_large;
};

struct mqtt_job {
    uint64_t connection; /* The job is published only on the connection with this number. */
    struct mqtt_message messages[MQTT_JOB_MESSAGES];
    size_t count;
    bool is_last;     /* Disconnect afterwards, so that the broker drops the last will. */
    size_t delivered; /* Start it at 0. The broker has taken this many, from the first on. */
    /* Start it false. The next message was a size probe, and the connection ended. */
    bool has_ended_on_size;
};

struct mqtt_session {
    struct async_worker worker;
    struct mqtt_job job;
    _Atomic uint64_t connection; /* The open connection's number, from 1; 0 while there is none. */

    /* The rest is private. */
    const char *name;
    const struct mqtt_settings *settings;
    char topic[MQTT_TOPIC_BYTES], client_id[MQTT_CLIENT_ID_BYTES];
    _Atomic int64_t interrupt_ns; /* When to interrupt mosquitto_connect; 0 outside that call. */
    atomic_bool is_finishing;

    /* Only the worker's thread uses these. */
    struct mosquitto *client;
    uint64_t connection_count;
    int64_t lasted_ns;          /* How long the last connection was open. */
    int answer;                 /* The broker's answer to the login. */
    char library_error[200];    /* The first that the library has logged on this connection. */
    uint32_t short_connections; /* In a row: those that were accepted, and then soon lost. */
    size_t carried_bytes;       /* The largest size probe that this connection has carried. */
    size_t published;           /* So many of the job's messages have been given to the library. */
    bool is_probing;            /* The last of those is a size probe, and has not been taken. */
    int ids[MQTT_JOB_MESSAGES];
    bool is_taken[MQTT_JOB_MESSAGES];
};

/* The settings must outlive it. */
MUST_USE struct mqtt_session *mqtt_session_create(const struct output_settings *settings,
                                                  const char *daemon_name, struct error *err);

/* Accepts NULL. False if the thread is stuck in a look-up: then it may yet use the settings and the
 * library, and the process must end with _exit. */
MUST_USE bool mqtt_session_destroy(struct mqtt_session *session);

/* From now on it does not pause. It makes one more attempt if it has no connection or loses it, and
 * then its thread ends. */
void mqtt_session_finish(struct mqtt_session *session);

void mqtt_session_tick(struct mqtt_session *session); /* Call it once a second. */
