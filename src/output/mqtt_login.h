/* What an MQTT output tells its broker of itself: the topic, its name and the password. No error or
 * log line from here shows a password. */
#pragma once

#include "base/buffer.h"
#include "output/settings.h"

enum { MQTT_TOPIC_BYTES = 1024, MQTT_CLIENT_ID_BYTES = 24 };

config_parser mqtt_parse_topic;

/* The output's own, or roicast/HOSTNAME/NAME. */
void mqtt_choose_topic(const struct output_settings *settings, const char *daemon_name,
                       char topic[MQTT_TOPIC_BYTES]);

/* The same for this machine and topic in every run, so that a new connection ends one that a loss
 * of power left open. Otherwise that one's last will would come after the new one's `online`. */
void mqtt_choose_client_id(const char *topic, char id[MQTT_CLIENT_ID_BYTES]);

/* Leaves `password` empty if there is no password_file. Free it whatever the result. It blocks. */
MUST_USE bool mqtt_read_password(const struct output_settings *settings, struct buffer *password,
                                 struct error *err);

/* Refuses a password_file or a ca_file that cannot serve. */
MUST_USE bool mqtt_inspect(const struct output_settings *settings, struct error *err);
