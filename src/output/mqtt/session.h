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
};

struct mqtt_job {
    uint64_t connection; /* The job is published only on the connection with this number. */
    struct mqtt_message messages[MQTT_JOB_MESSAGES];
    size_t count;
    bool is_last;     /* Disconnect afterwards, so that the broker drops the last will. */
    size_t delivered; /* Start it at 0. The broker has taken this many, from the first on. */
};

struct mqtt_session {
    struct async_worker worker;
    struct mqtt_job job;
    _Atomic uint64_t connection; /* The open connection's number, from 1; 0 while there is none. */
    atomic_bool has_tried;       /* The first attempt to connect has succeeded or failed. */

    /* The rest is private. */
    const char *name;
    const struct mqtt_settings *settings;
    char topic[MQTT_TOPIC_BYTES], client_id[MQTT_CLIENT_ID_BYTES];
    _Atomic int64_t interrupt_ns; /* When to interrupt mosquitto_connect; 0 outside that call. */

    /* Only the worker's thread uses these. */
    struct mosquitto *client;
    uint64_t connection_count;
    int64_t lasted_ns;       /* How long the last connection was open. */
    int answer;              /* The broker's answer to the login. */
    char library_error[200]; /* The first that the library has logged on this connection. */
    bool is_published;       /* The job has been given to the library. */
    int ids[MQTT_JOB_MESSAGES];
    bool is_taken[MQTT_JOB_MESSAGES];
};

/* The settings must outlive it. */
MUST_USE struct mqtt_session *mqtt_session_create(const struct output_settings *settings,
                                                  const char *daemon_name, struct error *err);

/* Accepts NULL. False if the thread is stuck in a look-up: then it may yet use the settings and the
 * library, and the process must end with _exit. */
MUST_USE bool mqtt_session_destroy(struct mqtt_session *session);

void mqtt_session_tick(struct mqtt_session *session); /* Call it once a second. */
