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
    return true;
}
