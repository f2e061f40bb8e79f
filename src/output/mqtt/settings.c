#include "output/mqtt/settings.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/random.h"
#include "base/utf8.h"
#include "config/text_file.h"

#define MOST_PASSWORD_BYTES (16 * KIB) /* Some brokers take a signed token for one. */
#define MOST_CERTIFICATE_BYTES (16 * MIB)

/* The length of the character at `text`, or 0 if a broker would refuse it in a topic. */
static size_t topic_character(const char *text)
{
    uint32_t character;
    size_t length = utf8_decode(text, &character);
    bool is_refused = length == 0 || character < ' ' || (character >= 0x7f && character <= 0x9f) ||
                      character == '+' || character == '#';
    return is_refused ? 0 : length;
}

static bool parse_topic(const struct config_key *key, const char *text, void *field,
                        struct error *err)
{
    for (size_t at = 0, length; text[at]; at += length) {
        if (!(length = topic_character(text + at)))
            return error_set_config(
                err, "a topic is UTF-8 text without control characters or the wildcards + and #");
    }
    if (text[0] == '$' || text[strlen(text) - 1] == '/')
        return error_set_config(err, "a topic neither starts with $ nor ends with /");
    return config_parse_text(key, text, field, err);
}

static const struct config_key keys[] = {
    OUTPUT_ADDRESS_KEY(struct mqtt_settings),
    {
        .name = "topic",
        CONFIG_FIELD(struct mqtt_settings, topic, const char *, parse_topic),
        .max = MQTT_TOPIC_BYTES - 1,
        .help =
            "Messages go to TOPIC/TYPE. By default roicast/HOSTNAME/NAME, with the daemon's name.",
    },
    {
        .name = "qos",
        KEY_WHOLE(struct mqtt_settings, qos),
        .fallback = "1",
        .max = 2,
        .help = "The quality of service: 0, 1 or 2.",
    },
    {
        .name = "username",
        KEY_TEXT(struct mqtt_settings, username),
        .max = 1024,
        .help = "The name to log in with.",
    },
    {
        .name = "password_file",
        KEY_TEXT(struct mqtt_settings, password_file),
        .is_input_path = true,
        .help = "A file that holds the password.",
    },
    {
        .name = "ca_file",
        KEY_TEXT(struct mqtt_settings, ca_file),
        .is_input_path = true,
        .help = "Use TLS, and trust the certificates in this PEM file.",
    },
};

const struct config_table mqtt_keys = CONFIG_TABLE(keys, struct mqtt_settings);

bool mqtt_configure(struct output_settings *settings, struct error *err)
{
    const struct mqtt_settings *own = settings->own;
    if (own->password_file && !own->username)
        return config_fail(err, settings->section, "password_file",
                           "MQTT takes it only with a username; add one");
    return true;
}

void mqtt_claim(const struct output_settings *settings, struct output_claim *claim)
{
    const struct mqtt_settings *own = settings->own;
    snprintf(claim->resource, sizeof claim->resource, "topic %s\n%s", own->address.text,
             own->topic ? own->topic : "");
    claim->key = "topic";
    claim->conflict = "publishes there already; give each its own topic";
}

static char *append_level(char *out, const char *name)
{
    *out++ = '/';
    for (size_t length; *name; name += MAX(length, 1)) {
        length = *name == '/' ? 0 : topic_character(name);
        out = mempcpy(out, length > 0 ? name : "_", MAX(length, 1));
    }
    return out;
}

void mqtt_choose_topic(const struct mqtt_settings *settings, const char *daemon_name,
                       char topic[MQTT_TOPIC_BYTES])
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, HOST_NAME_MAX);
    if (settings->topic)
        snprintf(topic, MQTT_TOPIC_BYTES, "%s", settings->topic);
    else
        *append_level(append_level(stpcpy(topic, "roicast"), host), daemon_name) = '\0';
}

static uint64_t mix_in(uint64_t hash, const char *text)
{
    do {
        hash ^= (unsigned char)*text;
        hash = random_next(&hash);
    } while (*text++);
    return hash;
}

void mqtt_choose_client_id(const char *topic, char id[MQTT_CLIENT_ID_BYTES])
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, HOST_NAME_MAX);
    struct buffer machine = {0};
    struct error unused;
    bool has_machine = text_file_load("/etc/machine-id", KIB, &machine, &unused);
    uint64_t hash = mix_in(mix_in(0, topic), host);
    snprintf(id, MQTT_CLIENT_ID_BYTES, "roicast%016" PRIx64,
             has_machine ? mix_in(hash, buffer_text(&machine)) : hash);
    buffer_free(&machine);
}

bool mqtt_read_password(const struct mqtt_settings *settings, struct buffer *password,
                        struct error *err)
{
    const char *path = settings->password_file;
    if (!path)
        return true;
    struct buffer file = {0};
    bool is_read = text_file_load(path, MOST_PASSWORD_BYTES, &file, err);
    const char *line = utf8_skip_mark(buffer_text(&file));
    size_t length = strcspn(line, "\r\n");
    if (is_read && (length == 0 || file.size > MOST_PASSWORD_BYTES ||
                    slice_trim(slice_of(line + length)).length > 0))
        is_read = error_set_config(err, "%s must hold the password alone, on one line", path);
    if (is_read)
        buffer_append(password, line, length);
    buffer_free(&file);
    return is_read &&
           (!password->has_failed || error_set(err, "no memory is left to read %s", path));
}

static bool check_certificates(const char *path, struct error *err)
{
    struct buffer file = {0};
    bool is_read = text_file_load(path, MOST_CERTIFICATE_BYTES, &file, err);
    bool has_one = strstr(buffer_text(&file), "CERTIFICATE-----");
    bool is_unreadable = !is_read && file.size == 0;
    buffer_free(&file);
    if (is_unreadable)
        return false;
    return (is_read && has_one) ||
           error_set_config(err,
                            "%s holds no PEM certificate; convert a DER file with: openssl x509 "
                            "-inform der -in FILE -out ca.pem",
                            path);
}

bool mqtt_inspect(const struct output_settings *settings, struct error *err)
{
    const struct mqtt_settings *own = settings->own;
    struct buffer password = {0};
    bool is_read = mqtt_read_password(own, &password, err);
    buffer_free(&password);
    if (!is_read)
        return config_blame(err, settings->section, "password_file");
    struct stat status;
    if (own->password_file && stat(own->password_file, &status) == 0 && status.st_mode & S_IROTH)
        config_warn(settings->section, "password_file",
                    "every user of this machine can read it; run: chmod o-r %s",
                    own->password_file);
    return !own->ca_file || check_certificates(own->ca_file, err) ||
           config_blame(err, settings->section, "ca_file");
}
