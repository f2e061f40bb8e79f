/* The [output NAME] section. */
#pragma once

#include "base/registry.h"
#include "config/section.h"
#include "net/address.h"

enum float_bits { FLOAT_64, FLOAT_32 };

struct output_settings {
    const struct config_section *section; /* NULL for the implied output. */
    const char *name;
    bool is_enabled;
    uint32_t type; /* An index for output_type_at. */
    struct address address;
    const char *allow; /* NULL for everybody. */
    const char *path;
    uint32_t encoding;         /* enum encoding */
    uint32_t messages;         /* Bit N stands for enum message_type N. */
    const char *rois, *fields; /* Lists of names; NULL for all. */
    uint32_t float_bits;       /* enum float_bits */
    uint32_t every;
    double delay_ms;
    uint32_t queue_kb;
    uint32_t mtu, ttl;
    const char *interface;
    const char *topic, *username, *password_file, *ca_file; /* Each NULL when not given. */
    uint32_t qos;
};

extern const struct config_kind output_config_kind;

MUST_USE bool output_settings_read(const struct config_section *section,
                                   struct output_settings *settings, struct error *err);

/* Adds its file, address or topic to `claims`, and refuses one that an earlier output has. */
MUST_USE bool output_settings_claim(const struct output_settings *settings, struct registry *claims,
                                    struct error *err);

/* The output that is used when there is no other: JSON on standard output. */
MUST_USE bool output_settings_imply(struct output_settings *settings, struct error *err);
