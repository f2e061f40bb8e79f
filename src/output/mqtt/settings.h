/* The keys of an MQTT output, and what follows from them: the topic, the client ID and the
 * password. No error or log line from here shows a password. */
#pragma once

#include "base/buffer.h"
#include "net/address.h"
#include "output/output.h"

enum { MQTT_TOPIC_BYTES = 1024, MQTT_CLIENT_ID_BYTES = 24 };

struct mqtt_settings {
    struct address address;
    const char *topic, *username, *password_file, *ca_file; /* Each is NULL when not given. */
    uint32_t qos;
};

extern const struct config_table mqtt_keys;

/* The `configure`, `claim` and `inspect` of the output type. */
MUST_USE bool mqtt_configure(struct output_settings *settings, struct error *err);
void mqtt_claim(const struct output_settings *settings, struct output_claim *claim);
MUST_USE bool mqtt_inspect(const struct output_settings *settings, struct error *err);

/* The `topic` key, or by default roicast/HOSTNAME/NAME. */
void mqtt_choose_topic(const struct mqtt_settings *settings, const char *daemon_name,
                       char topic[MQTT_TOPIC_BYTES]);

/* The same for this machine and topic in every run, so that a new connection ends one that a loss
 * of power left open. Otherwise that one's last will would come after the new one's `online`. */
void mqtt_choose_client_id(const char *topic, char id[MQTT_CLIENT_ID_BYTES]);

/* Leaves `password` empty if there is no password_file. Free it whatever the result. It blocks. */
MUST_USE bool mqtt_read_password(const struct mqtt_settings *settings, struct buffer *password,
                                 struct error *err);
