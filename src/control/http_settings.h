/* The [http] section. */
#pragma once

#include "config/section.h"
#include "net/address.h"

struct http_settings {
    const struct config_section *section;
    bool is_enabled; /* The section is there, and not turned off. */
    struct address address;
    const char *token_file, *hosts; /* NULL when not given. */
};

extern const struct config_kind http_config_kind;

MUST_USE bool http_settings_read(const struct config_section *section,
                                 struct http_settings *settings, struct error *err);
