/* The whole configuration, as each module's settings. */
#pragma once

#include <limits.h>

#include "alarm/rule_settings.h"
#include "calc/settings.h"
#include "control/daemon_settings.h"
#include "control/http_settings.h"
#include "control/reference.h"
#include "measure/roi_section.h"
#include "output/settings.h"
#include "pipeline/settings.h"
#include "plugin/plugin.h"
#include "roi/calibration.h"
#include "roi/correction/correction.h"
#include "source/settings.h"

/* What the command line gives. */
struct settings_input {
    const char *config_path; /* NULL without -c. */
    const char **overrides;  /* The -s options, in order. */
    size_t override_count;
    const char *replay_path; /* NULL without --replay. */
};

struct settings {
    size_t references;
    struct settings_input input;
    struct config *files;  /* With the -s options. */
    struct config *edits;  /* The saved ones. */
    struct config *config; /* Both together, or `files` itself. The rest points into it. */
    /* NULL, or for each section of `edits` why it is set aside, or NULL if it is not. */
    char **misfits;
    char state_dir[PATH_MAX], edits_path[PATH_MAX + 16];
    struct daemon_settings daemon;
    struct http_settings http;
    struct source_settings source;
    struct correction_settings correction;
    struct calibration calibration;
    struct reference_settings reference;
    struct pipeline_settings pipeline;
    struct plugin *plugins;
    struct plugin_list plugin_list; /* Their descriptors. */

    /* The enabled ones. With none, an ROI is implied, and without [http] an output. */
    struct roi_settings *rois;
    size_t roi_count;
    struct output_settings *outputs;
    size_t output_count;
    struct rule_settings *rules;
    size_t rule_count;
    struct calc_list calcs;
};

extern const struct config_schema settings_schema;

/* For a reload, `first` is what the daemon was started with. With NULL, it also sets the log's
 * level. Free `settings` whatever the result, here and in the next. */
MUST_USE bool settings_load(const struct settings_input *input, const struct settings *first,
                            struct settings *settings, struct error *err);

/* The files and the plugins as `from` loaded them, with this text as the saved edits. */
MUST_USE bool settings_revise(const struct settings *from, const char *edits,
                              struct settings *settings, struct error *err);

/* The same as `from`, less the edits that are set aside. It takes `misfits` over. */
MUST_USE bool settings_set_aside(const struct settings *from, char **misfits,
                                 struct settings *settings, struct error *err);

/* Accepts NULL. */
void settings_free_misfits(const struct config *edits, char **misfits);

/* The last step of those three: refuses sections that do not go together. */
MUST_USE bool settings_check(const struct settings *settings, struct error *err);

/* A part of that: refuses expressions and outputs that name a section or a field that is not there.
 */
MUST_USE bool settings_check_names(const struct settings *settings, struct error *err);

/* The same for the outputs alone. On failure, `index` is that of the output. */
MUST_USE bool settings_check_outputs(const struct settings *settings, size_t *index,
                                     struct error *err);

/* Unlike config_compare, it heeds the order of keys and tells a comma from a space. */
bool settings_have_same_expressions(const struct settings *first, const struct settings *second);

void settings_free(struct settings *settings);

/* Loading gives the first reference. Releasing the last frees settings that are in the heap, so the
 * owner of any others never releases its own. One thread at a time; releasing accepts NULL. */
const struct settings *settings_hold(const struct settings *settings);
void settings_release(const struct settings *settings);

/* `first`, with the ROIs, plugins, calcs, rules, correction, calibration and reference of `latest`.
 * It owns nothing. */
struct settings settings_in_force(const struct settings *first, const struct settings *latest);

/* Logs each key of the files or of -s that a saved edit overrides, and each edit that is set aside.
 */
void settings_log_edits(const struct settings *settings);
void settings_log_misfits(const struct settings *settings);

/* If the error is placed in the saved edits, adds how to be rid of them. */
void settings_advise(const struct settings *settings, struct error *err);

/* The merged configuration with its defaults, itself a valid file. */
void settings_print(const struct settings *settings, bool hides_secrets, FILE *out);
