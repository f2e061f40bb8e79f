#include "daemon/settings.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/memory.h"
#include "base/path.h"
#include "config/copy.h"
#include "config/reader.h"
#include "daemon/edits.h"
#include "daemon/state.h"
#include "output/view.h"
#include "roi/plan.h"
#include "source/source.h"

static const struct config_key keys[] = {
    {
        .name = "name",
        KEY_TEXT(struct daemon_settings, name),
        .max = 255,
        .help = "The name in hello. By default the configuration file's, without its extension.",
    },
    {
        .name = "state_dir",
        KEY_TEXT(struct daemon_settings, state_dir),
        .max = 4000,
        .help = "Where the token and the saved edits are kept. By default the service's folder, or "
                "FILE.state.",
    },
    {
        .name = "log_level",
        KEY_WORD(struct daemon_settings, log_level),
        .fallback = "info",
        .words = {.list = (const char *const[]){"error", "warning", "info", "debug", NULL}},
        .help = "error, warning, info or debug.",
    },
    {
        .name = "latency_log_s",
        KEY_WHOLE(struct daemon_settings, latency_log_s),
        .fallback = "60",
        .max = 86400,
        .help = "Log the latency of every stage this often; 0 for never.",
    },
    {
        .name = "trace_file",
        KEY_TEXT(struct daemon_settings, trace_file),
        .help = "Keep a trace of the latest batches and their stages in this file, for Perfetto.",
    },
    {
        .name = "trace_mb",
        KEY_WHOLE(struct daemon_settings, trace_mb),
        .fallback = "32",
        .min = 1,
        .max = 1024,
        .help = "The trace's largest size. From there on, the newest spans replace the oldest.",
    },
    {
        .name = "realtime_priority",
        KEY_WHOLE(struct daemon_settings, scheduling.priority),
        .fallback = "0",
        .max = 98,
        .help = "Run under SCHED_FIFO at this priority, and capture at one more; 0 for not.",
    },
    {
        .name = "cpus",
        CONFIG_FIELD(struct daemon_settings, scheduling.cpus, cpu_set_t, scheduling_parse_cpus),
        .help = "The CPUs to run on, such as 0, 3-5. By default any.",
    },
};

static const struct config_kind daemon_config_kind = {
    .name = "daemon",
    .keys = keys,
    .key_count = COUNT_OF(keys),
};

static const struct config_kind *const kinds[] = {
    &daemon_config_kind,     &source_config_kind,   &controls_config_kind,
    &correction_config_kind, &pipeline_config_kind, &roi_config_kind,
    &rule_config_kind,       &output_config_kind,   &http_config_kind};

const struct config_schema settings_schema = {
    .kinds = kinds,
    .kind_count = COUNT_OF(kinds),
};

static bool read_text(const struct options *options, struct config *config, struct error *err)
{
    if (options->config_path && !config_read(config, options->config_path, err))
        return false;
    for (size_t i = 0; i < options->override_count; i++) {
        if (!config_override(config, options->overrides[i], err))
            return false;
    }
    return true;
}

/* Into the document, so that --print-config shows it. */
static bool name_after_file(struct config *config, const char *path, struct error *err)
{
    if (config_is_given(config_find(config, &daemon_config_kind), "name"))
        return true;
    const char *slash = path ? strrchr(path, '/') : NULL;
    const char *name = slash ? slash + 1 : path ? path : "roicast";
    const char *dot = strrchr(name, '.');

    char option[NAME_MAX + 16];
    snprintf(option, sizeof option, "daemon.name=%.*s",
             dot && dot > name ? (int)(dot - name) : NAME_MAX, name);
    return config_override(config, option, err);
}

/* Each array gets one place more than there are sections, for the implied one. */
static bool allocate_named(struct settings *settings, struct error *err)
{
    size_t rois = 1, outputs = 1, rules = 1;
    for (size_t i = 0; i < settings->config->section_count; i++) {
        rois += settings->config->sections[i]->kind == &roi_config_kind;
        outputs += settings->config->sections[i]->kind == &output_config_kind;
        rules += settings->config->sections[i]->kind == &rule_config_kind;
    }
    settings->rois = memory_new(rois, sizeof *settings->rois, "the ROIs", err);
    settings->outputs = memory_new(outputs, sizeof *settings->outputs, "the outputs", err);
    settings->rules = memory_new(rules, sizeof *settings->rules, "the rules", err);
    return settings->rois && settings->outputs && settings->rules;
}

static bool add_roi(struct settings *settings, const struct config_section *section,
                    struct error *err)
{
    struct roi_settings *roi = &settings->rois[settings->roi_count];
    if (!roi_settings_read(section, roi, err))
        return false;
    settings->roi_count += roi->is_enabled;
    return settings->roi_count <= PLAN_MAX_ROIS ||
           config_fail(err, section, NULL, "this is one more than the limit of %d ROIs",
                       PLAN_MAX_ROIS);
}

static bool add_output(struct settings *settings, const struct config_section *section,
                       struct error *err)
{
    struct output_settings *output = &settings->outputs[settings->output_count];
    if (!output_settings_read(section, output, err))
        return false;
    if (!output->is_enabled)
        return true;

    const char *input =
        config_is_given(settings->source.section, "path") ? settings->source.path : NULL;
    if (input && output->path && strcmp(input, "-") != 0 && path_is_same(input, output->path))
        return config_fail(err, section, "path",
                           "this is the source; give the results another file");
    settings->output_count++;
    return true;
}

static bool add_rule(struct settings *settings, const struct config_section *section,
                     struct error *err)
{
    struct rule_settings *rule = &settings->rules[settings->rule_count];
    if (!rule_settings_read(section, rule, err))
        return false;
    if (!rule->is_enabled)
        return true;
    return ++settings->rule_count <= RULES_MOST ||
           config_fail(err, section, NULL, "this is one more than the limit of %d rules",
                       RULES_MOST);
}

static bool read_named(struct settings *settings, struct error *err)
{
    for (size_t i = 0; i < settings->config->section_count; i++) {
        const struct config_section *section = settings->config->sections[i];
        if ((section->kind == &roi_config_kind && !add_roi(settings, section, err)) ||
            (section->kind == &rule_config_kind && !add_rule(settings, section, err)) ||
            (section->kind == &output_config_kind && !add_output(settings, section, err)))
            return false;
    }
    return (settings->roi_count > 0 ||
            roi_settings_imply(&settings->rois[settings->roi_count++], err)) &&
           (settings->output_count > 0 || settings->http.is_enabled ||
            output_settings_imply(&settings->outputs[settings->output_count++], err));
}

/* The plan counts labels too, but there is none until a camera has been seen. */
static bool count_cells(const struct settings *settings, struct error *err)
{
    size_t count = 0;
    for (const struct roi_settings *roi = settings->rois;
         roi < settings->rois + settings->roi_count; roi++) {
        count += MAX((size_t)roi->grid.width * roi->grid.height, 1);
        if (count > PLAN_MAX_ROIS)
            return config_fail(err, roi->section, roi->shape.type->key,
                               "with this the ROIs pass the limit of %d", PLAN_MAX_ROIS);
    }
    return true;
}

static bool check_apart(const struct settings *settings, struct error *err)
{
    struct registry places = {0}, folders = {0};
    bool are_apart = true;
    for (size_t i = 0; are_apart && i < settings->output_count; i++)
        are_apart = output_settings_claim(&settings->outputs[i], &places, err);
    for (size_t i = 0; are_apart && i < settings->rule_count; i++)
        are_apart = rule_settings_claim(&settings->rules[i], &folders, err);
    registry_clear(&places);
    registry_clear(&folders);
    return are_apart;
}

static bool check_rule_names(const struct settings *settings, struct error *err)
{
    struct registry names = {0};
    bool are_known = true;
    for (size_t i = 0; are_known && i < settings->roi_count; i++)
        are_known = registry_add(&names, settings->rois[i].name, &settings->rois[i], err);
    for (size_t i = 0; are_known && i < settings->rule_count; i++)
        are_known = rule_settings_check_names(&settings->rules[i], settings->rois,
                                              settings->roi_count, &names, err);
    registry_clear(&names);
    return are_known;
}

static bool check_names(const struct settings *settings, struct error *err)
{
    if (settings->rule_count > 0 && !check_rule_names(settings, err))
        return false;
    for (size_t i = 0; i < settings->output_count; i++) {
        if (!view_check_names(&settings->outputs[i], settings->rois, settings->roi_count, err))
            return false;
    }
    return true;
}

static bool check_trace_file(const struct settings *settings, struct error *err)
{
    const struct config_section *section = settings->daemon.section;
    const char *path = settings->daemon.trace_file;
    if (path && strcmp(path, "-") == 0)
        return config_fail(
            err, section, "trace_file",
            "a trace is rewritten in place, so it cannot go to standard output; name a file");
    for (size_t i = 0; path && i < settings->output_count; i++) {
        const struct output_settings *output = &settings->outputs[i];
        if (output->path && path_is_same(path, output->path))
            return config_fail(err, section, "trace_file",
                               "output %s writes there; give the trace another file", output->name);
    }
    return true;
}

static bool read_sections(struct settings *settings, struct error *err)
{
    const struct config *config = settings->config;
    return source_settings_read(config_find(config, &source_config_kind),
                                config_find(config, &controls_config_kind), &settings->source,
                                err) &&
           correction_settings_read(config_find(config, &correction_config_kind),
                                    &settings->correction, err) &&
           pipeline_settings_read(config_find(config, &pipeline_config_kind), &settings->pipeline,
                                  err) &&
           allocate_named(settings, err) && read_named(settings, err) &&
           count_cells(settings, err) && check_apart(settings, err) && check_names(settings, err) &&
           check_trace_file(settings, err);
}

/* These two, which no edit changes, say where the edits are. */
static bool read_daemon_and_http(struct settings *settings, struct error *err)
{
    settings->daemon.section = config_find(settings->files, &daemon_config_kind);
    return config_bind(settings->daemon.section, &settings->daemon, err) &&
           http_settings_read(config_find(settings->files, &http_config_kind), &settings->http,
                              err);
}

static bool add_edits(struct settings *settings, struct buffer *text, struct error *err)
{
    if (!(settings->edits = edits_read(settings->edits_path, text, err)))
        return false;
    bool has_edits = !edits_are_empty(settings->edits);
    settings->config = has_edits ? config_clone(settings->files, NULL, err) : settings->files;
    return settings->config && (!has_edits || edits_apply(settings->edits, settings->edits_path,
                                                          settings->config, err));
}

static void find_state(const struct options *options, struct settings *settings)
{
    if (settings->daemon.state_dir)
        snprintf(settings->state_dir, sizeof settings->state_dir, "%s", settings->daemon.state_dir);
    else
        state_default_folder(options->config_path, settings->state_dir);
    /* A run on -s options alone must not take the edits of another in the same folder. */
    if (options->config_path || settings->daemon.state_dir || settings->http.is_enabled)
        snprintf(settings->edits_path, sizeof settings->edits_path, "%s/edits.ini",
                 settings->state_dir);
}

static void keep_state(const struct settings *from, struct settings *settings)
{
    memcpy(settings->state_dir, from->state_dir, sizeof settings->state_dir);
    memcpy(settings->edits_path, from->edits_path, sizeof settings->edits_path);
}

bool settings_load(const struct options *options, const struct settings *first,
                   struct settings *settings, struct error *err)
{
    *settings = (struct settings){.files = config_create(&settings_schema, err)};
    if (!settings->files || !read_text(options, settings->files, err) ||
        !name_after_file(settings->files, options->config_path, err) ||
        !read_daemon_and_http(settings, err))
        return false;
    if (first) {
        keep_state(first, settings);
    } else {
        log_set_level((enum log_level)settings->daemon.log_level);
        find_state(options, settings);
    }
    return add_edits(settings, NULL, err) && read_sections(settings, err);
}

bool settings_revise(const struct settings *from, const char *edits, struct settings *settings,
                     struct error *err)
{
    *settings = (struct settings){.files = config_clone(from->files, NULL, err)};
    keep_state(from, settings);
    struct buffer text = {0};
    buffer_printf(&text, "%s", edits);
    bool is_read = settings->files &&
                   (!text.has_failed || error_set(err, "there is no memory left for the edits")) &&
                   read_daemon_and_http(settings, err) && add_edits(settings, &text, err) &&
                   read_sections(settings, err);
    buffer_free(&text);
    return is_read;
}

void settings_free(struct settings *settings)
{
    free(settings->rois);
    free(settings->outputs);
    free(settings->rules);
    if (settings->config != settings->files)
        config_destroy(settings->config);
    config_destroy(settings->edits);
    config_destroy(settings->files);
}

void settings_destroy(struct settings *settings)
{
    if (settings)
        settings_free(settings);
    free(settings);
}

struct settings settings_in_force(const struct settings *first, const struct settings *latest)
{
    struct settings running = *first;
    running.rois = latest->rois;
    running.roi_count = latest->roi_count;
    running.rules = latest->rules;
    running.rule_count = latest->rule_count;
    running.correction = latest->correction;
    return running;
}
