#include "control/http_settings.h"

static const struct config_key keys[] = {
    {
        .name = "enabled",
        KEY_BOOL(struct http_settings, is_enabled),
        .fallback = "yes",
        .help = "With no, this section is left out.",
    },
    {
        .name = "address",
        KEY_ADDRESS(struct http_settings, address),
        .fallback = "127.0.0.1:7480",
        .help = "Where the page, the API and the metrics are served.",
    },
    {
        .name = "token_file",
        KEY_TEXT(struct http_settings, token_file),
        .is_input_path = true,
        .help = "The file that holds the bearer token. By default one is made in state_dir.",
    },
    {
        .name = "cert_file",
        KEY_TEXT(struct http_settings, cert_file),
        .is_input_path = true,
        .help = "Serve HTTPS, with the certificate and its chain in this PEM file.",
    },
    {
        .name = "key_file",
        KEY_TEXT(struct http_settings, key_file),
        .is_input_path = true,
        .help = "The PEM file that holds the certificate's private key, without a passphrase.",
    },
    {
        .name = "hosts",
        KEY_TEXT(struct http_settings, hosts),
        .help = "Further names by which browsers may reach this machine.",
    },
};

const struct config_kind http_config_kind = {
    .name = "http",
    .keys = keys,
    .key_count = COUNT_OF(keys),
};

bool http_settings_read(const struct config_section *section, struct http_settings *settings,
                        struct error *err)
{
    *settings = (struct http_settings){.section = section};
    if (!config_bind(section, settings, err))
        return false;
    settings->is_enabled = settings->is_enabled && section->origin.layer > 0;
    if (!settings->is_enabled || !settings->cert_file == !settings->key_file)
        return true;
    error_set_config(err, "HTTPS needs %s too", settings->cert_file ? "key_file" : "cert_file");
    return config_blame(err, section, settings->cert_file ? "cert_file" : "key_file");
}

bool http_settings_have_tls(const struct http_settings *settings)
{
    return settings->is_enabled && settings->cert_file;
}

bool http_settings_load_tls(const struct http_settings *settings, SSL_CTX **tls, struct error *err)
{
    *tls = NULL;
    if (!http_settings_have_tls(settings))
        return true;
    if (!(*tls = tls_create(err)))
        return false;
    if (!tls_read_certificate(*tls, settings->cert_file, err))
        return config_blame(err, settings->section, "cert_file");
    return tls_read_key(*tls, settings->key_file, err) ||
           config_blame(err, settings->section, "key_file");
}
