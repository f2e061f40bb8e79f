/* The whole configuration, as each module's settings; and the [daemon] section. */
#pragma once

#include "daemon/options.h"
#include "daemon/scheduling.h"
#include "output/settings.h"
#include "pipeline/settings.h"
#include "roi/correction.h"
#include "roi/settings.h"
#include "source/settings.h"

struct daemon_settings {
    const struct config_section *section;
    const char *name;
    uint32_t log_level; /* enum log_level */
    uint32_t latency_log_s;
    const char *trace_file;
    uint32_t trace_mb;
    struct scheduling scheduling;
};

struct settings {
    struct config *config; /* What all the rest points into. */
    struct daemon_settings daemon;
    struct source_settings source;
    struct correction_settings correction;
    struct pipeline_settings pipeline;
    struct roi_settings *rois; /* The enabled ones, or the implied one. Outputs likewise. */
    size_t roi_count;
    struct output_settings *outputs;
    size_t output_count;
};

extern const struct config_schema settings_schema;

/* Also sets the log's level. Free `settings` whatever the result. */
MUST_USE bool settings_load(const struct options *options, struct settings *settings,
                            struct error *err);
void settings_free(struct settings *settings);

/* The merged configuration with its defaults, itself a valid file. */
void settings_print(const struct settings *settings, FILE *out);
