/* A thread that keeps a connection to an MQTT broker, and publishes what it is given. Everything
 * that may block is here: look-ups, connecting, TLS and the library itself. Each connection starts
 * from nothing, so the library keeps no message that the loop does not know of.
 *
 * Threads:   the event loop starts one job at a time. The descriptor is readable when a job can be
 *            collected, and when the connection has come or gone.
 * Ownership: a job's payloads must stay in place until it is collected. */
#pragma once

#include "output/settings.h"

enum { MQTT_JOB_POSTS = 64 };

struct mqtt_post {
    char subtopic[sizeof "rule/" + CONFIG_NAME_BYTES];
    const void *payload;
    size_t size;
    uint32_t qos;
    bool is_retained;
};

struct mqtt_job {
    uint64_t connection; /* On any other, nothing is published. */
    struct mqtt_post posts[MQTT_JOB_POSTS];
    size_t count;
    bool is_last;     /* Afterwards it takes leave, so that the broker drops the last will. */
    size_t delivered; /* The outcome: the broker has taken so many of the first. */
};

struct mqtt_session;

/* The settings must outlive it. */
MUST_USE struct mqtt_session *mqtt_session_create(const struct output_settings *settings,
                                                  const char *topic, struct error *err);

/* Accepts NULL. False if the thread is stuck in a look-up: then it may yet use the settings and the
 * library, and the process must end with _exit. */
MUST_USE bool mqtt_session_destroy(struct mqtt_session *session);

int mqtt_session_fd(const struct mqtt_session *session);

/* The number of the connection that is up, from 1; 0 while there is none. */
uint64_t mqtt_session_connection(const struct mqtt_session *session);

/* Whether the first attempt is over, one way or the other. */
bool mqtt_session_has_tried(const struct mqtt_session *session);

void mqtt_session_tick(struct mqtt_session *session); /* Once a second. */

/* The job to fill in, or NULL while one is started and not collected. */
struct mqtt_job *mqtt_session_idle_job(struct mqtt_session *session);
void mqtt_session_start(struct mqtt_session *session);

/* The finished job, or NULL. */
const struct mqtt_job *mqtt_session_collect(struct mqtt_session *session);
