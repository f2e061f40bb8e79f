/* The reference picture: the [reference] section, the picture that is taken live and kept in
 * `state_dir`, and what a plan measures in it.
 *
 * Threads: one at a time. Every call may block. Any thread may read a measured reference. */
#pragma once

#include <limits.h>

#include "base/buffer.h"
#include "imageio/values.h"
#include "roi/plan.h"

struct reference_settings {
    const struct config_section *section;
    const char *image;               /* NULL when not given. */
    char saved_path[PATH_MAX + 16];  /* Of the one that is taken live. Empty without a state_dir. */
    struct sample_range value_range; /* The source's. */
};

extern const struct config_kind reference_config_kind;

MUST_USE bool reference_settings_read(const struct config_section *section, const char *state_dir,
                                      struct sample_range value_range,
                                      struct reference_settings *settings, struct error *err);

enum reference_source { REFERENCE_NONE, REFERENCE_FILE, REFERENCE_LIVE };

/* All zeros is no reference. */
struct reference {
    enum reference_source source;
    struct plane plane;
    uint8_t *pixels;
    uint8_t *sums;   /* As a back end writes them for a frame. */
    uint8_t *record; /* In the plan's layout. Plugins' fields are null until they are added. */
};

/* What a change does to the live picture. */
enum reference_change { REFERENCE_KEEP, REFERENCE_REPLACE, REFERENCE_DISCARD };

/* A new live picture is written first, then loaded with REFERENCE_REPLACE, and then either put in
 * the old one's place by reference_commit or removed by reference_abandon. */
MUST_USE bool reference_stage(const struct reference_settings *settings, const struct buffer *pgm,
                              struct error *err);
MUST_USE bool reference_commit(const struct reference_settings *settings,
                               enum reference_change change, struct error *err);
void reference_abandon(const struct reference_settings *settings);

/* Loads the live picture, or else the file, and measures it on the CPU. The plan may be running.
 * Free `reference` whatever the result. */
MUST_USE bool reference_measure(const struct reference_settings *settings,
                                enum reference_change change, const struct plan *plan,
                                struct reference *reference, struct error *err);

/* Adds the plugins' fields. Plugins keep state, so this takes a second plan of the same settings,
 * which is for the CPU and measures nothing else. */
MUST_USE bool reference_add_plugins(struct reference *reference, const struct plan *plan,
                                    const struct plan *second, struct error *err);

bool reference_is_same(const struct reference *first, const struct reference *second);
void reference_free(struct reference *reference);
