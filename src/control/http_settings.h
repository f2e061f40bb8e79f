/* The [http] section. */
#pragma once

#include "config/section.h"
#include "net/address.h"
#include "net/tls.h"

struct http_settings {
    const struct config_section *section;
    bool is_enabled; /* The section is there, and not turned off. */
    struct address address;
    const char *token_file, *hosts, *cert_file, *key_file; /* NULL when not given. */
};

extern const struct config_kind http_config_kind;

MUST_USE bool http_settings_read(const struct config_section *section,
                                 struct http_settings *settings, struct error *err);

bool http_settings_have_tls(const struct http_settings *settings);

/* Reads the certificate and the key, or sets `tls` to NULL for plain HTTP. Free it with
 * SSL_CTX_free whatever the result. */
MUST_USE bool http_settings_load_tls(const struct http_settings *settings, SSL_CTX **tls,
                                     struct error *err);
