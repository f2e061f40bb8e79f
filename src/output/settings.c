#include "output/settings.h"

#include <string.h>

#include "base/file.h"
#include "net/allow.h"
#include "output/mqtt_login.h"
#include "output/output.h"
#include "wire/piece.h"

static const char *type_name_at(size_t index)
{
    return output_type_at(index) ? output_type_at(index)->name : NULL;
}

static const struct config_key keys[] = {
    {
        .name = "enabled",
        KEY_BOOL(struct output_settings, is_enabled),
        .fallback = "yes",
        .help = "With no, this section is left out.",
    },
    {
        .name = "type",
        KEY_WORD(struct output_settings, type),
        .words = {.at = type_name_at},
        .help = "tcp listens, udp sends, file appends, mqtt publishes.",
    },
    {
        .name = "address",
        KEY_ADDRESS(struct output_settings, address),
        .only_for = "tcp, udp, mqtt",
        .help = "HOST:PORT or [IPV6]:PORT.",
    },
    {
        .name = "path",
        KEY_TEXT(struct output_settings, path),
        .only_for = "file",
        .help = "The file to append to; - is standard output.",
    },
    {
        .name = "encoding",
        KEY_WORD(struct output_settings, encoding),
        .fallback = "json",
        .words = {.list = (const char *const[]){"json", "binary", "csv", NULL}},
        .help = "json or binary; for a file also csv.",
    },
    {
        .name = "messages",
        KEY_WORDS(struct output_settings, messages),
        .words = {.list = message_names},
        .help = "The types to send; hello always is. By default all, but for MQTT no frames.",
    },
    {
        .name = "rois",
        KEY_TEXT(struct output_settings, rois),
        .help = "The names of the ROI sections to send. By default all.",
    },
    {
        .name = "fields",
        KEY_TEXT(struct output_settings, fields),
        .help = "The names of the fields to send. By default all.",
    },
    {
        .name = "float_bits",
        KEY_WORD(struct output_settings, float_bits),
        .fallback = "64",
        .words = {.list = (const char *const[]){"64", "32", NULL}},
        .help = "32 halves the size of floating-point fields in the binary encoding.",
    },
    {
        .name = "every",
        KEY_WHOLE(struct output_settings, every),
        .fallback = "1",
        .min = 1,
        .max = 1e9,
        .help = "Send only the frames whose seq is a multiple of this.",
    },
    {
        .name = "delay_ms",
        KEY_REAL(struct output_settings, delay_ms),
        .fallback = "0",
        .max = 10000,
        .help = "Release each frame this long after its capture, so that batches leave as an even "
                "stream.",
    },
    {
        .name = "queue_kb",
        KEY_WHOLE(struct output_settings, queue_kb),
        .fallback = "1024",
        .min = 1,
        .max = OUTPUT_MAX_BACKLOG_KIB,
        .help = "The backlog for each reader. Past it, that reader alone loses whole frames.",
    },
    {
        .name = "allow",
        CONFIG_FIELD(struct output_settings, allow, const char *, allow_parse),
        .fallback = "any",
        .only_for = "tcp",
        .help = "The addresses and ranges that may connect, such as 10.0.0.7, 192.168.1.0/24.",
    },
    {
        .name = "mtu",
        KEY_WHOLE(struct output_settings, mtu),
        .fallback = "1400",
        .min = 64,
        .max = WIRE_MAX_DATAGRAM_BYTES,
        .only_for = "udp",
        .help = "The largest binary datagram, in bytes.",
    },
    {
        .name = "ttl",
        KEY_WHOLE(struct output_settings, ttl),
        .fallback = "1",
        .max = 255,
        .only_for = "udp",
        .help = "How far multicast reaches: 0 is this machine, and 1 the local network.",
    },
    {
        .name = "interface",
        KEY_TEXT(struct output_settings, interface),
        .max = IF_NAMESIZE - 1,
        .only_for = "udp",
        .help = "The name of the interface for multicast. By default the routing table's choice.",
    },
    {
        .name = "topic",
        CONFIG_FIELD(struct output_settings, topic, const char *, mqtt_parse_topic),
        .max = MQTT_TOPIC_BYTES - 1,
        .only_for = "mqtt",
        .help =
            "Messages go to TOPIC/TYPE. By default roicast/HOSTNAME/NAME, with the daemon's name.",
    },
    {
        .name = "qos",
        KEY_WHOLE(struct output_settings, qos),
        .fallback = "1",
        .max = 2,
        .only_for = "mqtt",
        .help = "The quality of service: 0, 1 or 2.",
    },
    {
        .name = "username",
        KEY_TEXT(struct output_settings, username),
        .max = 1024,
        .only_for = "mqtt",
        .help = "The name to log in with.",
    },
    {
        .name = "password_file",
        KEY_TEXT(struct output_settings, password_file),
        .is_input_path = true,
        .only_for = "mqtt",
        .help = "A file that holds the password.",
    },
    {
        .name = "ca_file",
        KEY_TEXT(struct output_settings, ca_file),
        .is_input_path = true,
        .only_for = "mqtt",
        .help = "Use TLS, and trust the certificates in this PEM file.",
    },
};

const struct config_kind output_config_kind = {
    .name = "output",
    .is_named = true,
    .keys = keys,
    .key_count = COUNT_OF(keys),
};

static void choose_messages(struct output_settings *settings)
{
    uint32_t carried =
        settings->encoding == ENCODING_CSV ? 1U << MESSAGE_FRAME | 1U << MESSAGE_GAP : UINT32_MAX;
    if (!config_is_given(settings->section, "messages"))
        settings->messages =
            output_type_at(settings->type) == &output_mqtt ? ~(1U << MESSAGE_FRAME) : UINT32_MAX;
    else if (settings->messages & ~carried & 1U << MESSAGE_EVENT)
        config_warn(settings->section, "messages",
                    "CSV has rows for frames and gaps only; send the events to another output");
    settings->messages &= carried;
}

bool output_settings_read(const struct config_section *section, struct output_settings *settings,
                          struct error *err)
{
    *settings = (struct output_settings){.section = section, .name = section->name};
    if (!config_bind(section, settings, err))
        return false;
    if (!settings->is_enabled)
        return true;
    if (!config_is_given(section, "type"))
        return config_fail(err, section, NULL, "has no type; add type = tcp, udp, file or mqtt");

    const char *needed = output_type_at(settings->type)->needed_key;
    if (!config_is_given(section, needed))
        return config_fail(err, section, NULL, "has no %s; add %s", needed,
                           output_type_at(settings->type)->example);
    if (settings->encoding == ENCODING_CSV && output_type_at(settings->type) != &output_file)
        return config_fail(err, section, "encoding",
                           "csv is for type = file; for a stream of it, use roicastctl dump");
    if (settings->password_file && !settings->username)
        return config_fail(err, section, "password_file",
                           "MQTT takes it only with a username; add one");
    choose_messages(settings);
    if (settings->float_bits == FLOAT_32 && settings->encoding != ENCODING_BINARY)
        config_warn(section, "float_bits", "has no effect unless encoding = binary");
    return true;
}

bool output_settings_claim(const struct output_settings *settings, struct registry *claims,
                           struct error *err)
{
    const struct output_type *type = output_type_at(settings->type);
    if (type == &output_udp)
        return true;
    struct path_identity file = {""};
    if (type == &output_file)
        file = path_identify(settings->path);
    char claim[2 * PATH_MAX];
    snprintf(claim, sizeof claim, "%s\n%s\n%s", type->name,
             type == &output_file ? file.text : settings->address.text,
             settings->topic ? settings->topic : "");
    const struct output_settings *earlier = registry_find(claims, claim);
    if (!earlier)
        return registry_add(claims, claim, settings, err);

    if (type == &output_file)
        return config_fail(err, settings->section, "path",
                           "output %s writes there already; give each its own path", earlier->name);
    if (type == &output_tcp)
        return config_fail(err, settings->section, "address",
                           "output %s listens there already; give each its own port",
                           earlier->name);
    return config_fail(err, settings->section, "topic",
                       "output %s publishes there already; give each its own topic", earlier->name);
}

bool output_settings_imply(struct output_settings *settings, struct error *err)
{
    *settings = (struct output_settings){.name = "stdout", .path = "-", .messages = UINT32_MAX};
    while (output_type_at(settings->type) != &output_file)
        settings->type++;
    return config_bind_defaults(&output_config_kind, settings, err);
}
