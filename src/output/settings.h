/* The [output NAME] section: the keys that all types of output have. Each type adds its own keys,
 * which fill a struct that only that type knows.
 *
 * Ownership: the settings own that struct, and otherwise point into the configuration. */
#pragma once

#include "base/registry.h"
#include "config/section.h"

enum float_bits { FLOAT_64, FLOAT_32 };

struct output_settings {
    const struct config_section *section; /* NULL for the implied output. */
    const char *name;
    bool is_enabled;
    uint32_t type_index; /* For output_type_at. */
    const struct output_type *type;
    void *own;                 /* The type's own settings. */
    const char *path;          /* The file that it writes, or NULL. The type sets it. */
    uint32_t encoding;         /* enum encoding */
    uint32_t messages;         /* Bit N stands for enum message_type N. */
    const char *rois, *fields; /* Lists of names; NULL for all. */
    uint32_t float_bits;       /* enum float_bits */
    uint32_t every;
    double delay_ms;
    uint32_t queue_kb;
};

extern struct config_kind output_config_kind;

/* After a failure, and for a section that is not enabled, there is nothing to free. */
MUST_USE bool output_settings_read(const struct config_section *section,
                                   struct output_settings *settings, struct error *err);

/* The output that is used when there is no other: JSON on standard output. */
MUST_USE bool output_settings_imply(struct output_settings *settings, struct error *err);

void output_settings_free(struct output_settings *settings);

/* Adds its file, address or topic to `claims`, and refuses one that an earlier output has. */
MUST_USE bool output_settings_claim(const struct output_settings *settings, struct registry *claims,
                                    struct error *err);
